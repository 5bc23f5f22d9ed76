#include "service/partition_watch.h"

#include <algorithm>
#include <utility>

#include "errors.h"
#include "service/brokers.h"

namespace piste::service {
namespace {

constexpr std::chrono::seconds kLookEvery(2);

}  // namespace

std::set<int32_t> NumbersBelow(int32_t end) {
  std::set<int32_t> numbers;
  for (int32_t number = 0; number < end; ++number) numbers.insert(number);
  return numbers;
}

PartitionWatch::PartitionWatch(const Settings& settings, const engine::Plan& draft,
                               engine::Report report)
    : settings_(settings), draft_(draft), report_(std::move(report)), thread_([this] {
        const absl::Status failure = Follow();
        const std::lock_guard lock(mutex_);
        if (!failure.ok()) count_ = failure;
      }) {}

PartitionWatch::~PartitionWatch() {
  const std::lock_guard lock(mutex_);
  closing_ = true;
  if (site_) site_->Close();
  alarm_.Ring();
}

absl::StatusOr<std::set<int32_t>> PartitionWatch::partitions() const {
  const std::lock_guard lock(mutex_);
  if (!count_.ok()) return count_.status();
  const std::set<int32_t>& chosen = settings_.policy.partitions;
  const std::set<int32_t> numbers = chosen.empty() ? NumbersBelow(*count_) : chosen;
  if (numbers.size() <= Supervision::kMaxWorkers) return numbers;
  return absl::InvalidArgumentError(
      fmt::format("there are {} partitions, and at most {} workers. Give --workers a number, or "
                  "choose some with --partition",
                  numbers.size(), Supervision::kMaxWorkers));
}

absl::Status PartitionWatch::Follow() {
  if (!settings_.policy.partitions.empty()) return absl::OkStatus();
  absl::StatusOr<kafka::Options> options = FindBrokers(settings_);
  if (!options.ok()) return options.status();
  {
    const std::lock_guard lock(mutex_);
    site_.emplace(*std::move(options), report_);
  }
  const auto admin = kafka::Admin::Open(*site_);
  if (!admin.ok()) return admin.status();
  for (bool first = true; !closing_; first = false) {
    if (const absl::StatusOr<int32_t> count = Count(**admin); count.ok()) {
      const std::lock_guard lock(mutex_);
      count_ = count;
    } else if (first) {
      return count.status();
    }
    alarm_.Sleep(std::chrono::steady_clock::now() + kLookEvery);
  }
  return absl::OkStatus();
}

// It is at least 1: the first worker then makes a missing dead-letter topic, or says what is wrong.
absl::StatusOr<int32_t> PartitionWatch::Count(kafka::Admin& admin) const {
  int32_t most = 1;
  for (const engine::Stream& stream : draft_.streams) {
    for (const internal::InputWiring& input : stream.wiring.inputs) {
      const absl::StatusOr<int32_t> count = admin.CountPartitions(input.topic);
      if (!count.ok()) return count;
      most = std::max(most, *count);
    }
  }
  return most;
}

}  // namespace piste::service
