#include "admin/connection.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <set>
#include <utility>

#include "engine/takeover/scan.h"
#include "engine/topic_names.h"

namespace piste::admin {
namespace {

// It outlasts a dead process's session, and its open transaction.
constexpr std::chrono::seconds kPatience(60);
constexpr size_t kInboxBytes = size_t{32} << 20;

}  // namespace

Connection::Connection(Servers& servers, const std::string& app) : servers_(servers) {
  plan_.app = app;
  plan_.claims = {engine::ClaimsName(app), 0};
  plan_.policy.inbox_bytes = kInboxBytes;
}

absl::StatusOr<std::unique_ptr<Connection>> Connection::Open(Servers& servers,
                                                             const std::string& app,
                                                             Expect expect) {
  PISTE_RETURN_IF_ERROR(engine::CheckAppName(app));
  std::unique_ptr<Connection> self(new Connection(servers, app));
  const absl::StatusOr<int32_t> count = self->CountPartitions(self->plan_.claims.topic);
  if (!count.ok()) return count.status();
  if (*count == 0 && expect == kExisting) {
    return absl::NotFoundError(
        fmt::format("no app named \"{}\" has run here, as there is no topic {}. Check the name, "
                    "and --brokers",
                    app, self->plan_.claims.topic));
  }
  absl::StatusOr<std::shared_ptr<engine::Log>> log = servers.OpenLog(self->plan_);
  if (!log.ok()) return log.status();
  self->log_ = *std::move(log);
  self->is_new_ = *count == 0;
  if (!self->is_new_) PISTE_RETURN_IF_ERROR(self->Refresh());
  return self;
}

absl::Status Connection::Refresh() {
  // A client that has missed the claims topic would take a second to look for it again.
  if (std::exchange(is_new_, false)) {
    PISTE_ASSIGN_OR_RETURN(log_, servers_.OpenLog(plan_));
  }
  PISTE_ASSIGN_OR_RETURN(const engine::Extent extent, Measure(plan_.claims));
  claims_ = {};
  PISTE_RETURN_IF_ERROR(
      Read(plan_.claims, extent, [&](const Record& record) { return claims_.Apply(record); }));
  return ListProcessors();
}

absl::Status Connection::ListProcessors() {
  processors_.clear();
  for (const std::string& name : claims_.Processors()) {
    if (claims_.RetirementOf(name) != nullptr) continue;
    PISTE_ASSIGN_OR_RETURN(processors_[name], CountPartitions(JournalOf(name)));
  }
  // A journal may have been deleted.
  for (const auto& [partition, identity] : claims_.journals()) {
    const auto processor = processors_.find(partition.processor);
    if (processor != processors_.end())
      processor->second = std::max(processor->second, identity.partitions());
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> Connection::ChooseProcessor(const std::string& name) const {
  if (processors_.contains(name)) return name;
  if (name.empty() && processors_.size() == 1) return processors_.begin()->first;
  if (processors_.empty())
    return absl::NotFoundError(fmt::format("no processor of {} has run yet", app()));
  std::vector<std::string> names;
  names.reserve(processors_.size());
  for (const auto& [known, partitions] : processors_) names.push_back(known);
  const std::string list = absl::StrJoin(names, ", ");
  if (name.empty()) {
    return absl::InvalidArgumentError(
        fmt::format("{} has several processors. Choose with --processor: {}", app(), list));
  }
  return absl::NotFoundError(
      fmt::format("{} has no processor \"{}\". It has: {}", app(), name, list));
}

absl::StatusOr<std::vector<PartitionId>> Connection::PartitionsOf(
    const std::string& processor, const std::vector<int32_t>& numbers) const {
  const int32_t count = processors_.at(processor);
  std::set<int32_t> chosen(numbers.begin(), numbers.end());
  for (int32_t number = 0; numbers.empty() && number < count; ++number) chosen.insert(number);
  std::vector<PartitionId> partitions;
  for (const int32_t number : chosen) {
    if (number < 0 || number >= count) {
      return absl::InvalidArgumentError(
          fmt::format("\"{}\" has no partition {}: it has 0 to {}", processor, number, count - 1));
    }
    partitions.push_back({processor, number});
  }
  return partitions;
}

std::vector<PartitionId> Connection::AllPartitions() const {
  std::vector<PartitionId> partitions;
  for (const auto& [name, count] : processors_) {
    for (int32_t number = 0; number < count; ++number) partitions.push_back({name, number});
  }
  return partitions;
}

absl::StatusOr<int32_t> Connection::CountPartitions(const std::string& topic) {
  PISTE_ASSIGN_OR_RETURN(const engine::Topics topics, servers_.catalog().Describe({topic}));
  return topics.empty() ? 0 : topics.begin()->second.partitions;
}

absl::StatusOr<engine::Extent> Connection::Measure(const TopicPartition& partition) {
  return Await("Kafka", log_->Measure(partition));
}

absl::Status Connection::Read(const TopicPartition& partition, engine::Extent span, Visit visit) {
  if (span.begin >= span.end) return absl::OkStatus();
  engine::Scan scan(*log_, partition, span.begin, engine::Headers::kRead);
  absl::Status visited;
  bool complete = false;
  const auto advance = [&]() -> absl::StatusOr<bool> {
    const int64_t before = scan.position();
    const absl::StatusOr<bool> shown =
        scan.Advance(span.end - 1, [&](std::span<const Record> records) {
          for (const Record& record : records) {
            if (visited.ok()) visited = visit(record);
          }
        });
    PISTE_RETURN_IF_ERROR(visited);
    // The last offset may be a marker's, or be compacted away.
    complete = scan.passed(span.end - 1);
    if (!complete && !shown.ok()) return shown.status();
    return complete || scan.position() > before;
  };
  while (!complete) PISTE_RETURN_IF_ERROR(Await("the records of " + partition.topic, advance));
  return absl::OkStatus();
}

absl::Status Connection::Await(std::string_view what,
                               absl::FunctionRef<absl::StatusOr<bool>()> condition) {
  for (const engine::Time deadline = servers_.now() + kPatience;;) {
    const absl::StatusOr<bool> met = condition();
    if (met.value_or(true)) return met.status();
    if (servers_.now() >= deadline)
      return absl::DeadlineExceededError(fmt::format("waited a minute in vain for {}", what));
    PISTE_RETURN_IF_ERROR(servers_.Wait());
  }
}

engine::Member Connection::Onlooker() const {
  engine::Member self = servers_.self();
  self.processors = processors_;
  self.leaving = true;
  return self;
}

absl::StatusOr<engine::Fleet> Connection::Look() {
  PISTE_ASSIGN_OR_RETURN(engine::Ownership* const ownership, servers_.Join(app()));
  const engine::Member self = Onlooker();
  ownership->Announce(self);
  engine::Fleet fleet;
  PISTE_RETURN_IF_ERROR(Await("the list of the app's processes", [&] {
    fleet = *ownership->fleet();
    const auto shown = fleet.members.find(fleet.self);
    return shown != fleet.members.end() && shown->second == self;
  }));
  fleet.members.erase(fleet.self);
  return fleet;
}

}  // namespace piste::admin
