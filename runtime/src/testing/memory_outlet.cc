#include "testing/memory_outlet.h"

#include <future>
#include <utility>

#include "errors.h"

namespace piste::testing {
namespace {

thread_local const MemoryOutlet* reporting_here = nullptr;

}  // namespace

void MemoryOutlet::set_failure(absl::Status failure) {
  const std::lock_guard lock(mutex_);
  failure_ = std::move(failure);
}

absl::Status MemoryOutlet::Send(const engine::Outgoing& record, OnDelivery on_delivery) {
  const std::lock_guard lock(mutex_);
  if (closed_) return engine::CannotSend(record.topic, engine::OutletClosed());
  const engine::TopicRules rules(
      sandbox_.kafka().Describe({std::string(record.topic)})->begin()->second);
  PISTE_RETURN_IF_ERROR(engine::CannotSend(
      record.topic, engine::CheckOutgoing(record, rules, [&] { return sandbox_.kafka().now_ms; })));
  callbacks_.Post([this, on_delivery = std::move(on_delivery), outcome = Write(record)] {
    Report(on_delivery, outcome);
  });
  return absl::OkStatus();
}

absl::StatusOr<Delivery> MemoryOutlet::Write(const engine::Outgoing& record) {
  if (!failure_.ok()) return engine::CannotSend(record.topic, failure_);
  const std::string topic(record.topic);
  const TopicPartition to{topic, sandbox_.kafka().PartitionFor(topic, record.key, partitioner_)};
  StoredRecord stored = StoredRecord::From({.key = record.key, .value = record.value});
  state::PackHeaders({record.headers.begin(), record.headers.end()}, stored.packed_headers);
  stored.timestamp_ms = record.timestamp_ms.value_or(internal::kNoTimestamp);
  const int64_t offset = sandbox_.kafka().Measure(to)->end;
  PISTE_RETURN_IF_ERROR(sandbox_.Send({to, std::move(stored)}));
  return Delivery{to.partition, offset};
}

void MemoryOutlet::Report(const OnDelivery& on_delivery, const absl::StatusOr<Delivery>& outcome) {
  reporting_here = this;
  const bool told = on_delivery && engine::Tell(on_delivery, outcome).ok();
  const std::lock_guard lock(mutex_);
  if (!told && !outcome.ok()) losses_.Add(outcome.status());
}

absl::Status MemoryOutlet::CheckMayWait() const {
  return reporting_here == this ? engine::CallbackCannotWait() : absl::OkStatus();
}

absl::StatusOr<Delivery> MemoryOutlet::SendAndWait(const engine::Outgoing& record) {
  PISTE_RETURN_IF_ERROR(CheckMayWait());
  absl::StatusOr<Delivery> outcome;
  PISTE_RETURN_IF_ERROR(Send(record, [&](const auto& delivery) { outcome = delivery; }));
  Flush().IgnoreError();  // Other records' losses are not this one's.
  return outcome;
}

absl::Status MemoryOutlet::Flush() {
  PISTE_RETURN_IF_ERROR(CheckMayWait());
  std::promise<void> reported;
  const std::future<void> all_reported = reported.get_future();
  callbacks_.Post([reported = std::move(reported)]() mutable { reported.set_value(); });
  all_reported.wait();
  const std::lock_guard lock(mutex_);
  return losses_.status();
}

absl::Status MemoryOutlet::Close() {
  PISTE_RETURN_IF_ERROR(CheckMayWait());
  {
    const std::lock_guard lock(mutex_);
    closed_ = true;
  }
  return Flush();
}

}  // namespace piste::testing
