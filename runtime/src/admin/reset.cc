#include <algorithm>
#include <utility>

#include <piste/internal/database_host.h>
#include "admin/change.h"
#include "admin/journal.h"
#include "admin/letters.h"
#include "admin/positions.h"
#include "admin/rewrite.h"
#include "engine/takeover/journal_marks.h"
#include "piste_database.pb.h"

namespace piste::admin {
namespace {

// An unfinished replay has moved the inputs back. What has been published ends at its mark.
stored::Position WithoutReplay(stored::Position position) {
  for (stored::InputPosition& input : *position.mutable_inputs()) {
    if (const auto* mark = FindInput(position.replay(), input.topic())) input = *mark;
  }
  position.clear_replay();
  return position;
}

class Reset {
 public:
  Reset(Connection& app, ResetRequest request, std::vector<PartitionId> partitions)
      : app_(app), request_(std::move(request)), partitions_(std::move(partitions)) {}

  absl::StatusOr<Change> Plan() {
    PISTE_ASSIGN_OR_RETURN(const Positions before, ReadPositions(app_, partitions_));
    PISTE_RETURN_IF_ERROR(ChooseInputs(before));
    PISTE_ASSIGN_OR_RETURN(const Positions after, Decide(before));
    Change change{.apply = [reset = *this] { return reset.Apply(); },
                  .outcome = fmt::format("\"{}\" is reset.", request_.processor)};
    for (const auto& [partition, position] : after)
      DescribeMoves(partition, WithoutReplay(before.at(partition)), position, change.steps);
    DescribeState(before, change.steps);
    const auto has_letters = [](const auto& position) { return position.second.has_redrive(); };
    if (clears() && std::ranges::any_of(after, has_letters))
      change.steps.emplace_back("Write off the dead letters so far: no redrive will take them.");
    if (!OutdatedSkips().empty())
      change.steps.emplace_back("Withdraw the skips so far: a record that fails stops it again.");
    return change;
  }

 private:
  bool clears() const { return request_.state == ResetRequest::kClear; }

  absl::Status ChooseInputs(const Positions& positions) {
    PISTE_ASSIGN_OR_RETURN(inputs_, FindInputs(app_, positions));
    const std::string& topic = request_.topic;
    if (!topic.empty()) {
      if (!inputs_.empty() && !inputs_.contains(topic)) {
        return absl::NotFoundError(
            fmt::format("\"{}\" does not read {}. `piste status {}` lists its inputs",
                        request_.processor, topic, app_.app()));
      }
      PISTE_ASSIGN_OR_RETURN(const int32_t partitions, app_.CountPartitions(topic));
      inputs_ = {{topic, partitions}};
    }
    if (inputs_.empty() || (inputs_.size() > 1 && request_.to.kind == Target::kOffset)) {
      return absl::InvalidArgumentError(
          fmt::format("\"{}\" has {}. Name one with --topic", request_.processor,
                      inputs_.empty() ? "no input on record yet"
                                      : "several inputs, each with offsets of its own"));
    }
    for (const auto& [input, partitions] : inputs_) {
      if (partitions == 0)
        return absl::NotFoundError(fmt::format("the topic {} does not exist", input));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Positions> Decide(Positions positions) const {
    for (auto& [partition, position] : positions) {
      if (!clears() || !position.unfinished().clearing())
        PISTE_RETURN_IF_ERROR(Within(partition.ToString(), engine::CheckFinished(position)));
      if (position.has_replay() && !clears()) {
        return absl::FailedPreconditionError(fmt::format(
            "{} is being replayed, so its state is not whole. Let the app finish that first, or "
            "give --clear-state",
            partition.ToString()));
      }
      position = WithoutReplay(std::move(position));
      if (request_.state == ResetRequest::kUnsaid && !position.states().empty()) {
        return absl::InvalidArgumentError(fmt::format(
            "\"{}\" has state, which is built from the records so far. Give --clear-state to erase "
            "it, or --keep-state to go on with it",
            request_.processor));
      }
      for (const auto& [topic, count] : inputs_) {
        if (partition.number >= count) continue;
        PISTE_ASSIGN_OR_RETURN(const int64_t offset,
                               Locate(app_, {topic, partition.number}, request_.to));
        MoveInput(app_, topic, offset, app_.processors().at(request_.processor), position);
      }
      if (!clears()) continue;
      ForgetState(app_, position);
      PISTE_RETURN_IF_ERROR(WriteOffLetters(app_, partition, position));
    }
    return positions;
  }

  // The topic may have been made again, with other records at those offsets.
  engine::RecordQueue OutdatedSkips() const {
    engine::RecordQueue tombstones;
    for (const auto& [key, skip] : app_.claims().skips()) {
      if (std::ranges::binary_search(partitions_,
                                     PartitionId{skip.processor(), skip.partition()}) &&
          (clears() || inputs_.contains(skip.place().topic())))
        tombstones.Push({.key = key});
    }
    return tombstones;
  }

  absl::Status Apply() const {
    PISTE_ASSIGN_OR_RETURN(const std::unique_ptr<Loan> loan, Loan::Take(app_, {partitions_}));
    PISTE_ASSIGN_OR_RETURN(Positions after, Decide(loan->positions()));
    PISTE_RETURN_IF_ERROR(loan->Append(OutdatedSkips()));
    PISTE_RETURN_IF_ERROR(clears() ? ClearState(*loan, std::move(after), Command())
                                   : Keep(*loan, std::move(after)));
    engine::RecordQueue stops;
    for (const PartitionId& partition : partitions_) {
      if (app_.claims().StopOf(partition) != nullptr)
        stops.Push({.key = engine::StopKey(partition)});
    }
    PISTE_RETURN_IF_ERROR(loan->Append(std::move(stops)));
    PISTE_RETURN_IF_ERROR(loan->Publish());
    return loan->GiveBack();
  }

  absl::Status Keep(Loan& loan, Positions after) const {
    engine::Transaction writes;
    for (const auto& [partition, before] : loan.positions()) {
      if (IsOfDatabase(before)) PISTE_RETURN_IF_ERROR(ForgetOrigin(partition, before, writes));
    }
    return loan.Commit(std::move(after), std::move(writes));
  }

  // A database catches up by reading on from its own position, which must not lead across the
  // reset. Without an origin, the next owner takes the place where it starts, and first brings
  // the database up to `before`.
  absl::Status ForgetOrigin(const PartitionId& partition, const stored::Position& before,
                            engine::Transaction& writes) const {
    const std::string key =
        state::EncodeKey({state::JournalKey::kRow, internal::DatabaseParts::kProgressName});
    std::optional<stored::DatabaseProgress> progress;
    PISTE_RETURN_IF_ERROR(ReadJournal(app_, partition, [&](const Record& record) {
      if (record.key != key) return absl::OkStatus();
      progress.reset();
      if (engine::IsNull(record.value)) return absl::OkStatus();
      return Codec<stored::DatabaseProgress>::Decode(record.value, &progress.emplace());
    }));
    if (!progress || !progress->has_origin_offset()) return absl::OkStatus();
    progress->clear_before_reset();
    if (!before.inputs().empty()) {
      progress->mutable_before_reset()->set_origin_offset(progress->origin_offset());
      *progress->mutable_before_reset()->mutable_input() = before.inputs(0);
    }
    progress->clear_origin_offset();
    writes.push_back({{app_.JournalOf(partition.processor), partition.number}});
    writes.back().records.Push({.key = key, .value = progress->SerializeAsString()});
    return absl::OkStatus();
  }

  std::string Command() const {
    std::string command =
        fmt::format("piste reset {} --processor {}", app_.app(), request_.processor);
    for (const int32_t number : request_.partitions)
      command += fmt::format(" --partition {}", number);
    if (!request_.topic.empty()) command += " --topic " + request_.topic;
    return fmt::format("{} --to {} --clear-state", command, request_.to.ToString());
  }

  void DescribeMoves(const PartitionId& partition, const stored::Position& before,
                     const stored::Position& after, std::vector<std::string>& steps) const {
    for (const stored::InputPosition& input : after.inputs()) {
      if (!inputs_.contains(input.topic())) continue;
      std::string step = fmt::format("{}: go on from offset {} of {}", partition.ToString(),
                                     input.next_offset(), input.topic());
      if (const stored::InputPosition* was = FindInput(before, input.topic())) {
        const int64_t ahead = input.next_offset() - was->next_offset();
        step += ahead == 0 ? ", where it stands"
                : ahead > 0
                    ? fmt::format(", leaving out the {} from {} on", ahead, was->next_offset())
                    : fmt::format(", processing and publishing the {} before {} again", -ahead,
                                  was->next_offset());
      }
      steps.push_back(step + ".");
    }
  }

  void DescribeState(const Positions& before, std::vector<std::string>& steps) const {
    uint64_t rows = 0;
    bool database = false;
    bool begun = false;
    for (const auto& [partition, position] : before) {
      rows += position.rows();
      database |= IsOfDatabase(position);
      begun |= position.has_unfinished();
    }
    if (database && clears()) {
      steps.emplace_back(
          "Start the database afresh. piste cannot empty it: these partitions stop until you have "
          "deleted their rows and positions, and restarted the app.");
    } else if (database) {
      steps.emplace_back("Keep the database. A record that is processed again counts again.");
    } else if (begun) {
      steps.emplace_back("Finish erasing the state, which an interrupted command has begun.");
    } else if (clears()) {
      steps.push_back(fmt::format("Erase the state: {} rows.", rows));
    } else if (request_.state == ResetRequest::kKeep) {
      steps.push_back(fmt::format(
          "Keep the state, {} rows, and its clock. A record that is processed again counts again.",
          rows));
    }
  }

  Connection& app_;
  ResetRequest request_;
  std::vector<PartitionId> partitions_;
  std::map<std::string, int32_t> inputs_;
};

}  // namespace

absl::StatusOr<Change> PlanReset(Connection& app, ResetRequest request) {
  PISTE_ASSIGN_OR_RETURN(request.processor, app.ChooseProcessor(request.processor));
  PISTE_ASSIGN_OR_RETURN(std::vector<PartitionId> partitions,
                         app.PartitionsOf(request.processor, request.partitions));
  return Reset(app, std::move(request), std::move(partitions)).Plan();
}

}  // namespace piste::admin
