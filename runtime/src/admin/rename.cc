// Renaming a processor: its journal is marked for good, and copied with its dead letters. Then the
// copy loses its mark, the old name is retired, and its topics are deleted.
#include <absl/strings/str_join.h>

#include <algorithm>
#include <utility>

#include "admin/journal.h"
#include "admin/letters.h"
#include "admin/positions.h"
#include "admin/retire.h"
#include "admin/rewrite.h"
#include "engine/own_topics.h"
#include "engine/topic_names.h"

namespace piste::admin {
namespace {

class Rename {
 public:
  Rename(Connection& app, std::string from, std::string to)
      : app_(app),
        from_(std::move(from)),
        to_(std::move(to)),
        command_(RenameCommand(app, from_, to_)) {}

  absl::StatusOr<Change> Plan() {
    PISTE_ASSIGN_OR_RETURN(partitions_, app_.PartitionsOf(from_));
    PISTE_ASSIGN_OR_RETURN(topics_, app_.servers().catalog().Describe(
                                        {app_.JournalOf(to_), app_.DeadLettersOf(from_)}));
    PISTE_ASSIGN_OR_RETURN(Positions positions, ReadPositions(app_, partitions_));
    uint64_t rows = 0;
    for (const auto& [partition, position] : positions) rows += position.rows();
    if (const auto journal = topics_.find(app_.JournalOf(to_)); journal != topics_.end()) {
      if (journal->second.partitions != std::ssize(partitions_)) return Taken();
      for (const PartitionId& partition : partitions_) {
        PISTE_ASSIGN_OR_RETURN(positions[Twin(partition)], ReadPosition(app_, Twin(partition)));
      }
    }
    PISTE_RETURN_IF_ERROR(Check(positions));
    PISTE_ASSIGN_OR_RETURN(const std::string old_builds, DescribeOldBuilds(app_, from_));
    PISTE_ASSIGN_OR_RETURN(const std::vector<std::string> remains, TopicsOf(app_, from_));
    return Change{{fmt::format(R"(Copy the positions, the {} rows{} of "{}" to "{}".)", rows,
                               has_letters() ? ", the dead letters and the group offsets"
                                             : " and the group offsets",
                               from_, to_),
                   old_builds,
                   fmt::format("Delete the consumer group {}, and {}.", app_.GroupOf(from_),
                               absl::StrJoin(remains, " and "))},
                  [rename = *this] { return rename.Apply(); },
                  Outcome(to_)};
  }

  static std::string Outcome(const std::string& to) {
    return fmt::format("The processor is renamed. Start the build that calls it \"{}\".", to);
  }

 private:
  PartitionId Twin(const PartitionId& partition) const { return {to_, partition.number}; }
  bool has_letters() const { return topics_.contains(app_.DeadLettersOf(from_)); }

  absl::Status Taken() const {
    return absl::AlreadyExistsError(
        fmt::format("the name \"{0}\" is in use. Choose another, or free it with `piste drop {1} "
                    "--processor {0} --reuse`",
                    to_, app_.app()));
  }

  absl::Status Check(const Positions& positions) const {
    PISTE_RETURN_IF_ERROR(CheckFinishedBut(positions, command_));
    for (const PartitionId& partition : partitions_) {
      if (positions.at(partition).has_replay()) {
        return absl::FailedPreconditionError(
            fmt::format("{} is being replayed. Let that finish first", partition.ToString()));
      }
      const auto twin = positions.find(Twin(partition));
      if (twin != positions.end() && twin->second.format() != 0 &&
          !positions.at(partition).has_unfinished())
        return Taken();
    }
    return absl::OkStatus();
  }

  // What the plan has not seen would be deleted without having been copied.
  absl::Status CheckPlanHolds() const {
    PISTE_RETURN_IF_ERROR(app_.ChooseProcessor(from_).status());
    PISTE_ASSIGN_OR_RETURN(const int32_t letters, app_.CountPartitions(app_.DeadLettersOf(from_)));
    if (app_.processors().at(from_) == std::ssize(partitions_) && (letters > 0) == has_letters())
      return absl::OkStatus();
    return absl::UnavailableError(
        fmt::format("the topics of \"{}\" have changed since the plan was made", from_));
  }

  absl::Status Apply() const {
    PISTE_ASSIGN_OR_RETURN(const Loan::Terms terms, CreateTopics());
    PISTE_ASSIGN_OR_RETURN(std::unique_ptr<Loan> loan, Loan::Take(app_, terms));
    PISTE_RETURN_IF_ERROR(CheckPlanHolds());
    PISTE_RETURN_IF_ERROR(Check(loan->positions()));
    const Positions before = loan->positions();
    PISTE_RETURN_IF_ERROR(loan->Commit(Marked(*loan)));
    for (const PartitionId& partition : partitions_) {
      const stored::Position& twin = loan->positions().at(Twin(partition));
      if (!twin.has_unfinished()) continue;
      if (before.at(partition).has_unfinished())
        PISTE_RETURN_IF_ERROR(EraseRows(*loan, Twin(partition)));
      PISTE_RETURN_IF_ERROR(CopyRows(*loan, partition, Twin(partition)));
      if (has_letters() && partition.number < topics_.at(app_.DeadLettersOf(from_)).partitions)
        PISTE_RETURN_IF_ERROR(CopyLetters(*loan, partition, Twin(partition)));
    }
    PISTE_RETURN_IF_ERROR(Finish(*loan, to_));
    PISTE_RETURN_IF_ERROR(loan->Publish());
    PISTE_RETURN_IF_ERROR(loan->Append(Succession()));
    PISTE_RETURN_IF_ERROR(loan->GiveBack());
    loan.reset();
    return DeleteRemains(app_, from_);
  }

  absl::StatusOr<Loan::Terms> CreateTopics() const {
    const auto count = static_cast<int32_t>(partitions_.size());
    std::vector<engine::OwnTopic> topics{engine::JournalTopic(app_.JournalOf(to_), count)};
    Loan::Terms terms{partitions_};
    for (const PartitionId& partition : partitions_) terms.partitions.push_back(Twin(partition));
    if (has_letters()) {
      terms.topics.push_back(app_.DeadLettersOf(to_));
      topics.push_back(engine::DeadLettersTopic(
          terms.topics.back(), count, topics_.at(app_.DeadLettersOf(from_)).max_record_bytes));
    }
    PISTE_RETURN_IF_ERROR(app_.servers().catalog().Create(topics));
    return terms;
  }

  // The journal gets a new id, or a cache from an earlier one of its name could pass for its own.
  Positions Marked(const Loan& loan) const {
    Positions marked;
    for (const PartitionId& partition : partitions_) {
      stored::Position position = loan.positions().at(partition);
      if (position.has_unfinished() && loan.positions().at(Twin(partition)).format() != 0) continue;
      position.mutable_unfinished()->set_command(command_);
      position.set_partitions(position.format() != 0 ? position.partitions()
                                                     : static_cast<int32_t>(partitions_.size()));
      marked[partition] = position;
      stored::Lineage& lineage = *position.mutable_lineage();
      lineage.set_epoch_base(lineage.epoch_base() + loan.epoch(partition));
      if (lineage.database_id().empty()) lineage.set_database_id(position.journal_id());
      if (!position.journal_id().empty()) position.set_journal_id(app_.servers().UniqueId());
      position.clear_redrive();
      marked[Twin(partition)] = std::move(position);
    }
    return marked;
  }

  // Running it again ends at the old name's retirement, so all that the new name needs comes first.
  engine::RecordQueue Succession() const {
    engine::RecordQueue records;
    for (const auto& [key, skip] : app_.claims().skips()) {
      engine::Obstacle obstacle = engine::ObstacleIn(skip);
      if (std::exchange(obstacle.place.processor, to_) == from_)
        engine::PushSkip(obstacle, skip.time_ms(), records);
    }
    for (auto [key, retired] : app_.claims().retirements()) {
      if (retired.processor() != from_) continue;
      retired.set_processor(to_);
      engine::PushRetirement(retired, records);
    }
    records.Push({.key = engine::RetirementKey(RetirementOf({to_}))});
    engine::PushRetirement(RetirementOf({from_}, to_), records);
    ForgetProcessor(app_, from_, records);
    return records;
  }

  Connection& app_;
  std::string from_;
  std::string to_;
  std::string command_;
  std::vector<PartitionId> partitions_;
  engine::Topics topics_;
};

}  // namespace

absl::StatusOr<Change> PlanRename(Connection& app, const Part& part, const std::string& to) {
  if (to == (part.table.empty() ? part.processor : part.table))
    return absl::InvalidArgumentError("the new name is the old one");
  if (!part.table.empty()) {
    PISTE_ASSIGN_OR_RETURN(const Part chosen, ChoosePart(app, part));
    return PlanTableRename(app, chosen, to);
  }
  PISTE_RETURN_IF_ERROR(engine::CheckProcessorName(to));
  const stored::Retirement* retired = app.claims().RetirementOf(part.processor);
  if (retired == nullptr || retired->successor() != to) {
    PISTE_RETURN_IF_ERROR(app.ChooseProcessor(part.processor).status());
    return Rename(app, part.processor, to).Plan();
  }
  // All that can be left to do is what a drop does.
  PISTE_ASSIGN_OR_RETURN(Change rest, PlanDrop(app, part, /*reuse=*/false));
  if (!rest.apply)
    rest.steps = {fmt::format("Nothing to do: \"{}\" has been renamed already.", part.processor)};
  rest.outcome = Rename::Outcome(to);
  return rest;
}

}  // namespace piste::admin
