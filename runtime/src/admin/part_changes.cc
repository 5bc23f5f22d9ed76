// Renaming a table, and dropping a table or an input.
#include <algorithm>
#include <utility>

#include "admin/journal.h"
#include "admin/letters.h"
#include "admin/positions.h"
#include "admin/retire.h"
#include "admin/rewrite.h"
#include "engine/dead_letter.h"
#include "engine/retirement.h"
#include "engine/topic_names.h"

namespace piste::admin {
namespace {

// Those that have the part, or that the command has marked.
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

// The retirement comes while the marks still keep every build away.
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

// A letter names the timers or windows that it is from, so under another name it would be lost.
absl::Status RefuseWaitingLetters(Connection& app, const PartitionId& partition,
                                  stored::Position position, const Part& part) {
  const stored::State::Kind kind = FindState(position, part.table)->kind();
  if (kind == stored::State::TABLE || kind == stored::State::VALUE) return absl::OkStatus();
  PISTE_ASSIGN_OR_RETURN(const int64_t end, AlignRedrive(app, partition, position));
  const auto check = [&](const Record& record) {
    const std::optional<engine::Letter> letter = engine::OpenLetter(record);
    if (!letter || letter->topic != engine::DueTopic(part.table)) return absl::OkStatus();
    return absl::FailedPreconditionError(fmt::format(
        "{} has dead letters from \"{}\", which could not be redriven under another name. First "
        "run `piste redrive {} --processor {}`, and let the app process them",
        partition.ToString(), part.table, app.app(), part.processor));
  };
  return app.Read({app.DeadLettersOf(part.processor), partition.number},
                  {position.redrive().letters().next_offset(), end}, check);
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
  engine::PushRetirement(RetirementOf(part, to), records);
  records.Push({.key = engine::RetirementKey(RetirementOf({part.processor, to}))});
  return Conclude(loan, part.processor, std::move(records));
}

absl::Status Remove(Connection& app, const PartitionId& partition, const Part& part,
                    stored::Position& position) {
  const auto erase = [](auto& list, const auto& is_it) {
    list.erase(std::remove_if(list.begin(), list.end(), is_it), list.end());
  };
  if (!part.input.empty()) {
    erase(*position.mutable_inputs(),
          [&](const auto& input) { return input.topic() == part.input; });
    return absl::OkStatus();
  }
  erase(*position.mutable_states(), [&](const auto& state) { return state.name() == part.table; });
  PISTE_ASSIGN_OR_RETURN(const uint64_t rows,
                         position.states().empty()
                             ? position.rows()
                             : CountRows(app, partition, part.table, position.rows()));
  if (rows > position.rows())
    return absl::DataLossError(
        fmt::format("{} holds more rows than its last checkpoint counted", partition.ToString()));
  position.set_rows(position.rows() - rows);
  return absl::OkStatus();
}

absl::Status DropPart(Loan& loan, const Part& part, bool reuse, const std::string& command) {
  PISTE_ASSIGN_OR_RETURN(Positions after, Concerned(loan.positions(), part, command));
  for (auto& [partition, position] : after) {
    if (!position.has_unfinished())
      PISTE_RETURN_IF_ERROR(Remove(loan.app(), partition, part, position));
    position.mutable_unfinished()->set_command(command);
  }
  PISTE_RETURN_IF_ERROR(loan.Commit(after));
  for (const auto& [partition, position] : after) {
    if (!part.table.empty()) PISTE_RETURN_IF_ERROR(EraseRows(loan, partition, part.table));
  }
  engine::RecordQueue records;
  if (reuse) {
    records.Push({.key = engine::RetirementKey(RetirementOf(part))});
  } else {
    engine::PushRetirement(RetirementOf(part), records);
  }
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

absl::StatusOr<Change> PlanPartDrop(Connection& app, const Part& part, bool reuse) {
  const std::string what = engine::Describe(RetirementOf(part));
  const std::string command =
      fmt::format("piste drop {} {}{}", app.app(), engine::FlagsFor(RetirementOf(part)),
                  reuse ? " --reuse" : "");
  PISTE_ASSIGN_OR_RETURN(const std::vector<PartitionId> partitions,
                         app.PartitionsOf(part.processor));
  PISTE_ASSIGN_OR_RETURN(const Positions before, ReadPositions(app, partitions));
  PISTE_ASSIGN_OR_RETURN(const Positions concerned, Concerned(before, part, command));
  const bool retired = FindRetirement(app, part) != nullptr;
  if (concerned.empty() && !retired && !reuse) return NoSuchPart(part, before);
  if (concerned.empty() && retired != reuse)
    return Change{{fmt::format("Nothing to do: {} is in no checkpoint.", what)}};

  Change change{.outcome = fmt::format("Dropped {}.", what)};
  if (!concerned.empty()) {
    change.steps.push_back(
        fmt::format("{} {}, in {} partitions.",
                    part.table.empty() ? "Forget the positions in" : "Erase the rows of", what,
                    concerned.size()));
  }
  PISTE_ASSIGN_OR_RETURN(change.steps.emplace_back(),
                         reuse ? std::string("Let builds that have the name start it afresh.")
                               : DescribeOldBuilds(app, part.processor));
  change.apply = [&app, partitions, part, reuse, command] {
    PISTE_ASSIGN_OR_RETURN(const std::unique_ptr<Loan> loan, Loan::Take(app, {partitions}));
    return DropPart(*loan, part, reuse, command);
  };
  return change;
}

}  // namespace piste::admin
