#include "admin/retire.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <set>
#include <utility>

#include <piste/internal/database_host.h>
#include "admin/journal.h"
#include "admin/positions.h"
#include "admin/rewrite.h"
#include "engine/takeover/retirement.h"

namespace piste::admin {
namespace {

constexpr std::chrono::seconds kLetOldBuildsEnd(10);

auto CountRunners(const engine::Fleet& fleet, const std::string& processor) {
  return std::ranges::count_if(fleet.members, [&](const auto& member) {
    return member.second.processors.contains(processor) && !member.second.leaving;
  });
}

// Its group alone cannot tell, as Kafka forgets an idle one's offsets. A journal that is damaged or
// gone must not stand in the way.
absl::StatusOr<bool> HasRead(Connection& app, const std::string& processor,
                             const std::string& topic) {
  PISTE_ASSIGN_OR_RETURN(const int32_t count, app.CountPartitions(app.JournalOf(processor)));
  Positions positions{{{processor, 0}, {}}};
  for (PartitionId partition{processor, 0}; partition.number < count; ++partition.number) {
    const absl::StatusOr<stored::Position> position = ReadPosition(app, partition);
    if (absl::IsDataLoss(position.status())) continue;
    PISTE_ASSIGN_OR_RETURN(positions[partition], position);
  }
  PISTE_ASSIGN_OR_RETURN(const auto inputs, FindInputs(app, positions));
  return inputs.contains(topic);
}

absl::StatusOr<bool> HasReaderOfLetters(Connection& app, const std::string& processor) {
  for (const auto& [other, partitions] : app.processors()) {
    if (other == processor) continue;
    PISTE_ASSIGN_OR_RETURN(const bool read, HasRead(app, other, app.DeadLettersOf(processor)));
    if (read) return true;
  }
  return false;
}

}  // namespace

stored::Retirement RetirementOf(const Part& part, const std::string& successor) {
  stored::Retirement retirement;
  retirement.set_processor(part.processor);
  retirement.set_state(part.table);
  retirement.set_input(part.input);
  retirement.set_successor(successor);
  return retirement;
}

const stored::Retirement* FindRetirement(const Connection& app, const Part& part) {
  const auto found = app.claims().retirements().find(engine::RetirementKey(RetirementOf(part)));
  return found != app.claims().retirements().end() ? &found->second : nullptr;
}

absl::StatusOr<Part> ChoosePart(const Connection& app, Part part) {
  if (part.table == internal::DatabaseParts::kProgressName ||
      part.table == internal::DatabaseParts::kPassedName) {
    return absl::InvalidArgumentError(
        fmt::format("\"{}\" is piste's own record of a database. `piste reset` starts that afresh",
                    part.table));
  }
  PISTE_ASSIGN_OR_RETURN(part.processor, app.ChooseProcessor(part.processor));
  return part;
}

absl::Status NoSuchPart(const Part& part, const Positions& positions) {
  std::set<std::string> names;
  for (const auto& [partition, position] : positions) {
    for (const stored::State& state : position.states()) {
      if (!part.table.empty()) names.insert(state.name());
    }
    for (const stored::InputPosition& input : position.inputs()) {
      if (!part.input.empty()) names.insert(input.topic());
    }
  }
  return absl::NotFoundError(
      fmt::format("{} is in no checkpoint. There {}", engine::Describe(RetirementOf(part)),
                  names.empty() ? "is none" : "are: " + absl::StrJoin(names, ", ")));
}

absl::StatusOr<Positions> Concerned(Positions positions, const Part& part,
                                    const std::string& command) {
  PISTE_RETURN_IF_ERROR(CheckFinishedBut(positions, command));
  std::erase_if(positions, [&](const auto& entry) {
    const stored::Position& position = entry.second;
    return !position.has_unfinished() && FindState(position, part.table) == nullptr &&
           FindInput(position, part.input) == nullptr;
  });
  return positions;
}

absl::Status Conclude(Loan& loan, const std::string& processor, engine::RecordQueue records) {
  for (const auto& [partition, position] : loan.positions()) {
    const stored::Stop* stop = loan.app().claims().StopOf(partition);
    const bool stopped_by_mark = stop != nullptr && position.has_unfinished() && !stop->has_place();
    if (stopped_by_mark) records.Push({.key = engine::StopKey(partition)});
  }
  PISTE_RETURN_IF_ERROR(loan.Append(std::move(records)));
  PISTE_RETURN_IF_ERROR(Finish(loan, processor));
  return loan.GiveBack();
}

std::string RenameCommand(const Connection& app, const std::string& from, const std::string& to) {
  return fmt::format("piste rename {} --processor {} --to {}", app.app(), from, to);
}

absl::StatusOr<std::string> DescribeOldBuilds(Connection& app, const std::string& processor) {
  PISTE_ASSIGN_OR_RETURN(const engine::Fleet fleet, app.Look());
  return fmt::format(
      "Refuse each build that still has the name. Of the processes that run \"{}\" now ({}), those "
      "with such a build exit.",
      processor, CountRunners(fleet, processor));
}

void ForgetProcessor(const Connection& app, const std::string& processor,
                     engine::RecordQueue& records) {
  const engine::Claims& claims = app.claims();
  for (const auto& [partition, identity] : claims.journals()) {
    if (partition.processor == processor)
      records.Push({.key = engine::JournalIdentityKey(partition)});
  }
  const auto forget = [&](const auto& by_key, const std::string& kept) {
    for (const auto& [key, stored] : by_key) {
      if (stored.processor() == processor && key != kept) records.Push({.key = key});
    }
  };
  forget(claims.stops(), "");
  forget(claims.skips(), "");
  forget(claims.retirements(), engine::RetirementKey(RetirementOf({processor})));
}

absl::StatusOr<std::vector<std::string>> TopicsOf(Connection& app, const std::string& processor) {
  const std::string letters = app.DeadLettersOf(processor);
  PISTE_ASSIGN_OR_RETURN(const engine::Topics existing,
                         app.servers().catalog().Describe({app.JournalOf(processor), letters}));
  std::vector<std::string> topics;
  for (const auto& [topic, facts] : existing) {
    PISTE_ASSIGN_OR_RETURN(const bool read,
                           topic == letters ? HasReaderOfLetters(app, processor) : false);
    if (!read) topics.push_back(topic);
  }
  return topics;
}

absl::Status DeleteRemains(Connection& app, const std::string& processor) {
  PISTE_ASSIGN_OR_RETURN(engine::Ownership* const ownership, app.servers().Join(app.app()));
  const engine::Time give_up = app.servers().now() + kLetOldBuildsEnd;
  PISTE_RETURN_IF_ERROR(app.Await("the old builds", [&] {
    return CountRunners(*ownership->fleet(), processor) == 0 || app.servers().now() >= give_up;
  }));
  PISTE_RETURN_IF_ERROR(app.Refresh());
  if (app.claims().RetirementOf(processor) == nullptr) {
    return absl::FailedPreconditionError(fmt::format(
        "another command has freed the name \"{}\" meanwhile, so its topics are left alone",
        processor));
  }
  PISTE_ASSIGN_OR_RETURN(const std::vector<std::string> topics, TopicsOf(app, processor));
  PISTE_RETURN_IF_ERROR(app.servers().DeleteGroup(app.GroupOf(processor)));
  for (const std::string& topic : topics) PISTE_RETURN_IF_ERROR(app.servers().DeleteTopic(topic));
  return absl::OkStatus();
}

}  // namespace piste::admin
