// Renaming a table.
#include <algorithm>
#include <utility>

#include "admin/journal.h"
#include "admin/letters.h"
#include "admin/positions.h"
#include "admin/retire.h"
#include "admin/rewrite.h"
#include "engine/takeover/retirement.h"
#include "engine/topic_names.h"

namespace piste::admin {
namespace {

// A letter names the timers or windows that it is from, so under another name it would be lost.
absl::Status RefuseWaitingLetters(Connection& app, const PartitionId& partition,
                                  const stored::Position& position, const Part& part) {
  const stored::State::Kind kind = FindState(position, part.table)->kind();
  if (kind == stored::State::TABLE || kind == stored::State::VALUE) return absl::OkStatus();
  const auto is_its = [&](const engine::Letter& letter) {
    return letter.topic == engine::DueTopic(part.table);
  };
  PISTE_ASSIGN_OR_RETURN(const bool waits, HasWaitingLetter(app, partition, position, is_its));
  if (!waits) return absl::OkStatus();
  return absl::FailedPreconditionError(fmt::format(
      "{} has dead letters from \"{}\", which could not be redriven under another name. First "
      "run `piste redrive {} --processor {}`, and let the app process them",
      partition.ToString(), part.table, app.app(), part.processor));
}

absl::StatusOr<Positions> WithTableRenamed(Connection& app, const Positions& before,
                                           const Part& part, const std::string& to,
                                           const std::string& command) {
  for (const auto& [partition, position] : before) {
    if (position.has_unfinished() || FindState(position, to) == nullptr) continue;
    if (FindState(position, part.table) == nullptr) continue;
    return absl::AlreadyExistsError(
        fmt::format("\"{}\" has a table \"{}\" already. `piste drop` with --reuse frees the name",
                    part.processor, to));
  }
  PISTE_ASSIGN_OR_RETURN(Positions after, Concerned(before, part, command));
  for (auto& [partition, position] : after) {
    if (position.has_unfinished()) continue;
    PISTE_RETURN_IF_ERROR(RefuseWaitingLetters(app, partition, position, part));
    position.mutable_unfinished()->set_command(command);
    std::ranges::find(*position.mutable_states(), part.table, &stored::State::name)->set_name(to);
    if (position.clock().overdue().state() == part.table)
      position.mutable_clock()->mutable_overdue()->set_state(to);
    if (position.replay().clock().overdue().state() == part.table)
      position.mutable_replay()->mutable_clock()->mutable_overdue()->set_state(to);
  }
  return after;
}

void MoveSkips(const Connection& app, const Part& part, const std::string& to,
               engine::RecordQueue& records) {
  for (const auto& [key, skip] : app.claims().skips()) {
    engine::Obstacle obstacle = engine::ObstacleIn(skip);
    std::string& topic = obstacle.place.partition.topic;
    if (obstacle.place.processor != part.processor || !engine::IsDueTopic(topic) ||
        engine::StateOfDueTopic(topic) != part.table)
      continue;
    topic.replace(0, engine::DueTopic(part.table).size(), engine::DueTopic(to));
    engine::PushSkip(obstacle, skip.time_ms(), records);
    records.Push({.key = key});
  }
}

absl::Status RenameTable(Loan& loan, const Part& part, const std::string& to,
                         const std::string& command) {
  PISTE_ASSIGN_OR_RETURN(const Positions after,
                         WithTableRenamed(loan.app(), loan.positions(), part, to, command));
  const Positions before = loan.positions();
  PISTE_RETURN_IF_ERROR(loan.Commit(after));
  for (auto [partition, position] : after) {
    if (!position.unfinished().copied()) {
      if (before.at(partition).has_unfinished())
        PISTE_RETURN_IF_ERROR(EraseRows(loan, partition, to));
      PISTE_RETURN_IF_ERROR(CopyState(loan, partition, part.table, to));
      position.mutable_unfinished()->set_copied(true);
      PISTE_RETURN_IF_ERROR(loan.Commit({{partition, position}}));
    }
    PISTE_RETURN_IF_ERROR(EraseRows(loan, partition, part.table));
  }
  engine::RecordQueue records;
  MoveSkips(loan.app(), part, to, records);
  engine::PushRetirement(RetirementOf(part, to), records);
  records.Push({.key = engine::RetirementKey(RetirementOf({part.processor, to}))});
  return Conclude(loan, part.processor, std::move(records));
}

}  // namespace

absl::StatusOr<Change> PlanTableRename(Connection& app, const Part& part, const std::string& to) {
  PISTE_RETURN_IF_ERROR(engine::CheckStateName(to));
  const std::string what = engine::Describe(RetirementOf(part));
  const std::string command = fmt::format("piste rename {} {} --to {}", app.app(),
                                          engine::FlagsFor(RetirementOf(part)), to);
  PISTE_ASSIGN_OR_RETURN(const std::vector<PartitionId> partitions,
                         app.PartitionsOf(part.processor));
  PISTE_ASSIGN_OR_RETURN(const Positions before, ReadPositions(app, partitions));
  PISTE_ASSIGN_OR_RETURN(const Positions after, WithTableRenamed(app, before, part, to, command));
  if (after.empty()) {
    const stored::Retirement* retired = FindRetirement(app, part);
    if (retired == nullptr || retired->successor() != to) return NoSuchPart(part, before);
    return Change{{fmt::format("Nothing to do: {} has been renamed already.", what)}};
  }
  PISTE_ASSIGN_OR_RETURN(const std::string old_builds, DescribeOldBuilds(app, part.processor));
  const auto apply = [&app, partitions, part, to, command] {
    PISTE_ASSIGN_OR_RETURN(const std::unique_ptr<Loan> loan, Loan::Take(app, {partitions}));
    return RenameTable(*loan, part, to, command);
  };
  return Change{
      {fmt::format("Move the rows of {} to \"{}\", in {} partitions.", what, to, after.size()),
       old_builds},
      apply,
      fmt::format("The table is renamed. Start the build that calls it \"{}\".", to)};
}

}  // namespace piste::admin
