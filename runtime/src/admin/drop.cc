#include <absl/strings/str_join.h>

#include <algorithm>
#include <utility>

#include "admin/journal.h"
#include "admin/retire.h"
#include "engine/takeover/journal_marks.h"

namespace piste::admin {
namespace {

// The new name looks as if it were there, while only the old one has all of the state. A journal
// that is damaged or gone must not stand in the way, as a drop is the cure for that.
absl::Status RefuseHalfRenamed(Connection& app, const std::string& processor) {
  PISTE_ASSIGN_OR_RETURN(const int32_t count, app.CountPartitions(app.JournalOf(processor)));
  if (count == 0) return absl::OkStatus();
  // A rename marks all partitions at once.
  const absl::StatusOr<stored::Position> position = ReadPosition(app, {processor, 0});
  if (absl::IsDataLoss(position.status())) return absl::OkStatus();
  if (!position.ok()) return position.status();
  if (!position->unfinished().command().starts_with(RenameCommand(app, processor, "")))
    return absl::OkStatus();
  return Within(processor, engine::CheckFinished(*position));
}

// A new processor would take them for its own, which a redrive would repeat and a replay leave out.
absl::Status RefuseKeptLetters(Connection& app, const std::string& processor,
                               const std::vector<std::string>& deleted) {
  const std::string letters = app.DeadLettersOf(processor);
  PISTE_ASSIGN_OR_RETURN(const int32_t count, app.CountPartitions(letters));
  if (count == 0 || std::ranges::count(deleted, letters) > 0) return absl::OkStatus();
  return absl::FailedPreconditionError(fmt::format(
      "another processor reads {}, so those letters would stay, and a new \"{}\" would take them "
      "for its own. Give it another name, or drop their reader first",
      letters, processor));
}

// Once the name is retired nothing can run on its journal, so that needs no mark.
absl::Status DropProcessor(Connection& app, const std::string& processor,
                           const std::vector<PartitionId>& partitions, bool reuse) {
  const bool was_retired = app.claims().RetirementOf(processor) != nullptr;
  PISTE_ASSIGN_OR_RETURN(std::unique_ptr<Loan> loan,
                         Loan::Take(app, {.partitions = partitions, .with_journals = false}));
  engine::RecordQueue records;
  if (app.claims().RetirementOf(processor) == nullptr) {
    if (was_retired)
      return absl::FailedPreconditionError(
          fmt::format("the name \"{}\" has come back since the plan was made", processor));
    PISTE_RETURN_IF_ERROR(RefuseHalfRenamed(app, processor));
    engine::PushRetirement(RetirementOf({processor}), records);
  }
  ForgetProcessor(app, processor, records);
  PISTE_RETURN_IF_ERROR(loan->Append(std::move(records)));
  PISTE_RETURN_IF_ERROR(loan->GiveBack());
  loan.reset();
  PISTE_RETURN_IF_ERROR(DeleteRemains(app, processor));
  if (!reuse) return absl::OkStatus();

  PISTE_ASSIGN_OR_RETURN(loan, Loan::Take(app, {.with_journals = false}));
  engine::RecordQueue tombstone;
  tombstone.Push({.key = engine::RetirementKey(RetirementOf({processor}))});
  return loan->Append(std::move(tombstone));
}

}  // namespace

absl::StatusOr<Change> PlanDrop(Connection& app, const Part& part, bool reuse) {
  if (!part.table.empty() || !part.input.empty()) {
    PISTE_ASSIGN_OR_RETURN(const Part chosen, ChoosePart(app, part));
    return PlanPartDrop(app, chosen, reuse);
  }
  const std::string& processor = part.processor;
  const bool retired = app.claims().RetirementOf(processor) != nullptr;
  std::vector<PartitionId> partitions;
  if (!retired) {
    PISTE_RETURN_IF_ERROR(app.ChooseProcessor(processor).status());
    PISTE_ASSIGN_OR_RETURN(partitions, app.PartitionsOf(processor));
    PISTE_RETURN_IF_ERROR(RefuseHalfRenamed(app, processor));
  }
  PISTE_ASSIGN_OR_RETURN(const std::vector<std::string> topics, TopicsOf(app, processor));
  if (reuse) PISTE_RETURN_IF_ERROR(RefuseKeptLetters(app, processor, topics));
  if (retired && topics.empty() && !reuse)
    return Change{{fmt::format("Nothing to do: \"{}\" is gone already.", processor)}};

  Change change{.outcome = fmt::format("Dropped the processor \"{}\".", processor)};
  PISTE_ASSIGN_OR_RETURN(change.steps.emplace_back(), DescribeOldBuilds(app, processor));
  change.steps.push_back(fmt::format("Delete the consumer group {}.", app.GroupOf(processor)));
  if (!topics.empty())
    change.steps.push_back(
        fmt::format("Delete for good, with all state, positions and letters: {}.",
                    absl::StrJoin(topics, ", ")));
  if (reuse)
    change.steps.emplace_back("Then free the name, so that a build which has it starts it afresh.");
  change.apply = [&app, processor, partitions, reuse] {
    return DropProcessor(app, processor, partitions, reuse);
  };
  return change;
}

}  // namespace piste::admin
