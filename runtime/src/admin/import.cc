#include <algorithm>
#include <utility>

#include "admin/change.h"
#include "admin/journal.h"
#include "admin/positions.h"
#include "engine/own_topics.h"
#include "engine/topic_names.h"

namespace piste::admin {
namespace {

class Import {
 public:
  Import(Connection& app, ImportRequest request) : app_(app), request_(std::move(request)) {}

  absl::StatusOr<Change> Plan() {
    PISTE_ASSIGN_OR_RETURN(journal_partitions_,
                           app_.CountPartitions(app_.JournalOf(request_.processor)));
    PISTE_ASSIGN_OR_RETURN(const Positions positions,
                           ReadPositions(app_, Partitions(journal_partitions_)));
    PISTE_RETURN_IF_ERROR(ReadSource());
    if (IsDone(positions))
      return Change{{fmt::format("Nothing to do: {} has been imported already.", request_.source)}};
    PISTE_RETURN_IF_ERROR(Check(positions));
    Change change;
    if (!app_.processors().contains(request_.processor)) {
      change.steps.push_back(fmt::format(
          R"(Create the processor "{}" in the {}app "{}". The code must have just these names.)",
          request_.processor, app_.processors().empty() ? "new " : "", app_.app()));
    }
    for (const auto& [topic, count] : topics_) {
      for (TopicPartition input{topic, 0}; input.partition < count; ++input.partition) {
        PISTE_ASSIGN_OR_RETURN(change.steps.emplace_back(), Place(input));
      }
    }
    change.steps.emplace_back("No state is imported: tables start empty.");
    change.apply = [import = *this] { return import.Apply(); };
    change.outcome =
        fmt::format("\"{}\" goes on where {} has stopped.", request_.processor, request_.source);
    return change;
  }

 private:
  std::vector<PartitionId> Partitions(int32_t count) const {
    std::vector<PartitionId> partitions;
    partitions.reserve(count);
    for (int32_t number = 0; number < count; ++number)
      partitions.push_back({request_.processor, number});
    return partitions;
  }

  absl::Status ReadSource() {
    PISTE_ASSIGN_OR_RETURN(read_, request_.read());
    for (const auto& [input, offset] : read_) {
      if (request_.topics.empty() || std::ranges::count(request_.topics, input.topic) > 0)
        topics_[input.topic];
    }
    for (const std::string& topic : request_.topics) {
      if (!topics_.contains(topic))
        return absl::NotFoundError(
            fmt::format("{} has no position in the topic {}", request_.source, topic));
    }
    if (topics_.empty())
      return absl::NotFoundError(
          fmt::format("{} has no positions. Check its name", request_.source));
    for (auto& [topic, count] : topics_) {
      PISTE_ASSIGN_OR_RETURN(count, app_.CountPartitions(topic));
      if (read_.lower_bound({topic, count}) != read_.lower_bound({topic, INT32_MAX})) {
        return absl::NotFoundError(
            fmt::format("{} has positions in partitions that the topic {} lacks. Choose the others "
                        "with --topic",
                        request_.source, topic));
      }
      partitions_ = std::max(partitions_, count);
    }
    return absl::OkStatus();
  }

  bool IsDone(const Positions& positions) const {
    if (positions.empty()) return false;
    const stored::Position& first = positions.begin()->second;
    const auto has = [&](const auto& topic) { return FindInput(first, topic.first) != nullptr; };
    return std::ranges::count(first.lineage().imports(), request_.source) > 0 &&
           std::ranges::all_of(topics_, has);
  }

  absl::Status Check(const Positions& positions) const {
    PISTE_RETURN_IF_ERROR(CheckFinishedBut(positions, ""));
    for (const auto& [partition, position] : positions) {
      for (const auto& [topic, count] : topics_) {
        if (FindInput(position, topic) == nullptr) continue;
        return absl::AlreadyExistsError(fmt::format(
            "{0} has a position in {1} already. Move it with `piste reset`, or forget all that the "
            "processor has done with `piste drop {2} --processor {3} --reuse`",
            partition.ToString(), topic, app_.app(), request_.processor));
      }
    }
    return absl::OkStatus();
  }

  // Gives the step of the plan.
  absl::StatusOr<std::string> Place(const TopicPartition& input) {
    PISTE_ASSIGN_OR_RETURN(const engine::Extent extent, app_.Measure(input));
    const int64_t offset = offsets_[input] = read_.contains(input) ? read_.at(input) : extent.begin;
    if (offset > extent.end) {
      return absl::OutOfRangeError(
          fmt::format("{} stands at offset {} of topic {} partition {}, which ends at {}. Is it of "
                      "another cluster?",
                      request_.source, offset, input.topic, input.partition, extent.end));
    }
    std::string step = fmt::format("{}/{}: go on from offset {} of {}", request_.processor,
                                   input.partition, offset, input.topic);
    if (!read_.contains(input)) return step + ", its start, as there is no position to import.";
    if (offset >= extent.begin) return step + ".";
    return step +
           fmt::format(
               ". Retention has removed the next {}, so the partition stops until `piste skip`.",
               extent.begin - offset);
  }

  absl::Status Apply() const {
    const std::string journal = app_.JournalOf(request_.processor);
    const int32_t count = std::max(partitions_, journal_partitions_);
    engine::Catalog& catalog = app_.servers().catalog();
    PISTE_RETURN_IF_ERROR(catalog.Create(
        {engine::ClaimsTopic(app_.app()),
         engine::JournalTopic(journal, journal_partitions_ > 0 ? journal_partitions_ : count)}));
    if (journal_partitions_ > 0 && journal_partitions_ < count)
      PISTE_RETURN_IF_ERROR(catalog.Grow(journal, count));

    PISTE_ASSIGN_OR_RETURN(const std::unique_ptr<Loan> loan, Loan::Take(app_, {Partitions(count)}));
    Positions positions = loan->positions();
    PISTE_RETURN_IF_ERROR(Check(positions));
    PISTE_ASSIGN_OR_RETURN(const engine::Offsets again, request_.read());
    for (const auto& [input, offset] : again) {
      if (topics_.contains(input.topic) && (!read_.contains(input) || read_.at(input) != offset))
        return absl::FailedPreconditionError(
            fmt::format("{} is still moving. Stop it first", request_.source));
    }
    for (const auto& [input, offset] : offsets_)
      MoveInput(app_, input.topic, offset, count,
                positions.at({request_.processor, input.partition}));
    std::erase_if(positions, [](const auto& entry) { return entry.second.journal_id().empty(); });
    positions.begin()->second.mutable_lineage()->add_imports(request_.source);
    PISTE_RETURN_IF_ERROR(loan->Commit(std::move(positions)));
    PISTE_RETURN_IF_ERROR(loan->Publish());
    return loan->GiveBack();
  }

  Connection& app_;
  ImportRequest request_;
  engine::Offsets read_;
  std::map<std::string, int32_t> topics_;  // Those to import, with their partition counts.
  engine::Offsets offsets_;                // For each of their partitions.
  int32_t partitions_ = 0;
  int32_t journal_partitions_ = 0;
};

}  // namespace

absl::StatusOr<Change> PlanImport(Connection& app, ImportRequest request) {
  PISTE_RETURN_IF_ERROR(engine::CheckProcessorName(request.processor));
  if (app.claims().RetirementOf(request.processor) != nullptr) {
    return absl::FailedPreconditionError(fmt::format(
        "the name \"{0}\" is retired. Free it with `piste drop {1} --processor {0} --reuse`",
        request.processor, app.app()));
  }
  return Import(app, std::move(request)).Plan();
}

absl::StatusOr<engine::Offsets> ReadIdleGroup(Servers& servers, const std::string& group) {
  PISTE_ASSIGN_OR_RETURN(const int members, servers.CountGroupMembers(group));
  if (members == 0) return servers.GroupOffsets(group);
  return absl::FailedPreconditionError(
      fmt::format("the group {} is still active, with {} members, so its offsets are not final. "
                  "Stop its consumers first",
                  group, members));
}

}  // namespace piste::admin
