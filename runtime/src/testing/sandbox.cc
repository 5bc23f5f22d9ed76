#include "testing/sandbox.h"

#include <algorithm>
#include <utility>

#include "engine/replica/instance.h"
#include "errors.h"

namespace piste::testing {
namespace {

constexpr int64_t kStartOf2025Ms = 1'735'689'600'000;
constexpr size_t kSpillingTableBytes = 4096;
// The engine's clock overflows after 292 years.
constexpr absl::Duration kLongestTest = absl::Hours(24 * 365 * 200);

}  // namespace

Sandbox::Sandbox(const service::Blueprint& blueprint) : blueprint_(blueprint) {
  kafka_.now_ms = kStartOf2025Ms;
}

void Sandbox::CreateTopic(const std::string& name, int32_t partitions) {
  kafka_.CreateTopic(name, partitions);
}

absl::Status Sandbox::Send(Sent sent) {
  CreateTopic(sent.to.topic, 1);
  if (sent.to.partition == engine::Write::kByKey) {
    sent.to.partition = kafka_.PartitionFor(sent.to.topic, sent.record.view().key,
                                            blueprint_.settings.kafka.partitioner);
  }
  if (sent.record.timestamp_ms == internal::kNoTimestamp) sent.record.timestamp_ms = kafka_.now_ms;
  if (!kafka_.Produce("", sent.to, sent.record.view()).ok()) {
    return absl::InvalidArgumentError(fmt::format("{} has no partition {}. Call CreateTopic first",
                                                  sent.to.topic, sent.to.partition));
  }
  history_.emplace_back(std::move(sent));
  return absl::OkStatus();
}

absl::Status Sandbox::Run(uint64_t records) {
  progressed_ = false;
  PISTE_RETURN_IF_ERROR(Start());
  const uint64_t before = process_->records_kept();
  process_->Settle(now_, before + std::min(records, UINT64_MAX - before));
  progressed_ = process_->records_kept() > before;
  return Result();
}

absl::Status Sandbox::RunFirst() {
  progressed_ = false;
  PISTE_RETURN_IF_ERROR(Start());
  const uint64_t before = process_->records_kept();
  for (const engine::Slot& slot : process_->worker.slots()) {
    process_->Settle(now_, before + 1, &slot);
    progressed_ = process_->records_kept() > before;
    if (progressed_) break;
  }
  return Result();
}

absl::Status Sandbox::Commit() {
  PISTE_RETURN_IF_ERROR(Start());
  const uint64_t records = process_->records_kept();
  uint64_t replays = 0;
  // A row that cannot be saved sends its partition back, to find the record that made it.
  do {
    replays = process_->counters.replays;
    process_->worker.RequestCheckpoint();
    process_->Settle(now_, records);
  } while (process_->counters.replays > replays);
  return Result();
}

absl::Status Sandbox::Advance(absl::Duration duration) {
  if (duration < absl::ZeroDuration()) return absl::InvalidArgumentError("time does not go back");
  if (elapsed_ + duration > kLongestTest)
    return absl::InvalidArgumentError("a test's clock may move by at most 200 years in all");
  Run(UINT64_MAX).IgnoreError();  // The next run repeats any error.
  // A real app would commit meanwhile, and the next processor see the outputs before time is up.
  if (plan_ && duration >= absl::FromChrono(plan_->policy.interval)) Drain().IgnoreError();
  MoveClock(duration);
  absl::Status status = Run(UINT64_MAX);
  return progressed_ ? Drain() : status;
}

void Sandbox::MoveClock(absl::Duration duration) {
  const std::chrono::milliseconds before = absl::ToChronoMilliseconds(elapsed_);
  elapsed_ += duration;
  const std::chrono::milliseconds step = absl::ToChronoMilliseconds(elapsed_) - before;
  now_ += step;
  kafka_.now_ms += step.count();
  history_.emplace_back(duration);
}

absl::Status Sandbox::Drain() {
  // A stopped partition is no reason to leave the others undone, and each run repeats its error.
  absl::Status status = Run(UINT64_MAX);
  do {
    Commit().IgnoreError();
    status = Run(UINT64_MAX);
  } while (progressed_);
  return status;
}

absl::Status Sandbox::Result() const {
  absl::Status result = process_->worker.result();
  for (const engine::Slot& slot : process_->worker.slots()) {
    result.Update(Within(slot.id().ToString() + " will try again when the clock has moved",
                         slot.awaited_error(now_)));
  }
  return result;
}

void Sandbox::Crash() {
  process_.reset();
  zookeeper_.Wipe();
}

void Sandbox::SpillState() {
  files_.emplace();
  plan_->policy.table_bytes = kSpillingTableBytes;
  plan_->policy.cache_interval = {};
}

void Sandbox::CompactClaims() { kafka_.Compact(plan_->claims, INT64_MAX, INT64_MAX); }

absl::Status Sandbox::Provision() {
  if (plan_) return CheckLaterWiring();
  absl::StatusOr<engine::Plan> plan = service::Draft(blueprint_);
  if (!plan.ok()) return plan.status();
  for (const auto& topic : plan->registered) CreateTopic(topic->name, 1);
  for (const engine::Stream& stream : plan->streams) {
    for (const engine::ViewPlan& view : stream.views) kafka_.MakeCompacted(view.name());
  }
  PISTE_RETURN_IF_ERROR(service::PrepareToWrite(*plan));
  PISTE_RETURN_IF_ERROR(service::Provision(kafka_, *plan));
  plan->policy.workers = 1;  // The caller's thread.
  plan_ = *std::move(plan);
  return absl::OkStatus();
}

absl::Status Sandbox::CheckLaterWiring() const {
  PISTE_RETURN_IF_ERROR(blueprint_.mistake);
  if (blueprint_.wiring.streams.size() == plan_->streams.size() + plan_->elsewhere.size())
    return absl::OkStatus();
  return absl::FailedPreconditionError("a Stream was added after the app had run. Add it before");
}

absl::Status Sandbox::Start() {
  PISTE_RETURN_IF_ERROR(Provision());
  if (process_) return absl::OkStatus();
  // Errors come back as statuses, so nothing is logged.
  process_.emplace(
      *plan_, fmt::format("test{}", ++processes_),
      std::make_unique<MemoryLog>(kafka_, blueprint_.settings.kafka.partitioner), zookeeper_,
      [](engine::Severity, const std::string&) {}, files_ ? &*files_ : nullptr);
  return absl::OkStatus();
}

std::vector<std::pair<int32_t, StoredRecord>> Sandbox::Committed(const std::string& topic) const {
  std::vector<std::pair<int32_t, StoredRecord>> records;
  for (int32_t partition = 0; partition < kafka_.CountPartitions(topic); ++partition) {
    for (StoredRecord& record : kafka_.Committed({topic, partition}))
      records.emplace_back(partition, std::move(record));
  }
  return records;
}

absl::StatusOr<std::map<std::string, std::string>> Sandbox::State(const engine::Stream& stream,
                                                                  int32_t partition,
                                                                  const std::string& name,
                                                                  Stamps stamps) const {
  return ReadState(kafka_, process_ ? &*process_ : nullptr, stream, partition, name, stamps);
}

Sandbox::Declarations DeclarationsOf(const engine::Stream& stream) {
  Sandbox::Declarations declarations;
  if (const auto spare = engine::MakeInstance(stream.wiring); spare.ok()) {
    for (const state::RowStore* rows : state::StoresOf(*spare->processor))
      declarations[rows->name()] = {rows->type().name(), rows->kind()};
  }
  return declarations;
}

}  // namespace piste::testing
