#pragma once

#include <absl/status/statusor.h>

#include <condition_variable>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "kafka/client.h"
#include "service/settings/settings.h"

namespace piste::service {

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
  // False when it is time to end.
  bool AnnounceAndWait(int32_t count);

  const Settings& settings_;
  const engine::Plan draft_;
  const engine::Report report_;
  std::condition_variable closed_;
  mutable std::mutex mutex_;  // For the next three.
  bool closing_ = false;
  std::optional<kafka::Site> site_;
  absl::StatusOr<int32_t> count_ = 0;
  std::jthread thread_;
};

}  // namespace piste::service
