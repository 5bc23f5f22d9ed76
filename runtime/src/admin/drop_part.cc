// Dropping a table or an input.
#include <algorithm>
#include <utility>

#include "admin/journal.h"
#include "admin/positions.h"
#include "admin/retire.h"
#include "admin/rewrite.h"
#include "engine/takeover/retirement.h"

namespace piste::admin {
namespace {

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
