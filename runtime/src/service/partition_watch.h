#pragma once

#include <absl/status/statusor.h>

#include <atomic>
#include <mutex>
#include <optional>
#include <set>
#include <thread>

#include "alarm.h"
#include "kafka/admin.h"
#include "service/settings.h"

namespace piste::service {

std::set<int32_t> NumbersBelow(int32_t end);

// Follows which partitions the inputs have, on a thread of its own, for --workers per-partition.
class PartitionWatch {
 public:
  PartitionWatch(const Settings& settings, const engine::Plan& draft, engine::Report report);
  ~PartitionWatch();

  // Those that --partition leaves; none until Kafka has answered. Fails if the first look does, or
  // if there are too many. Later outages change nothing.
  absl::StatusOr<std::set<int32_t>> partitions() const;

 private:
  absl::Status Follow();
  absl::StatusOr<int32_t> Count(kafka::Admin& admin) const;

  const Settings& settings_;
  const engine::Plan& draft_;
  const engine::Report report_;
  std::atomic<bool> closing_ = false;
  Alarm alarm_;
  mutable std::mutex mutex_;  // For setting the next two.
  std::optional<kafka::Site> site_;
  absl::StatusOr<int32_t> count_ = 0;
  std::jthread thread_;
};

}  // namespace piste::service
