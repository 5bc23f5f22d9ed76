#pragma once

#include <absl/status/statusor.h>

#include <optional>
#include <string>
#include <vector>

#include "admin/connection.h"

namespace piste::admin {

struct PartitionStatus {
  struct Input {
    std::string topic;
    // As last committed. Absent before the first checkpoint.
    std::optional<int64_t> next_offset;
    // Both are absent if the topic is gone.
    std::optional<int64_t> end_offset;
    std::optional<int64_t> lag;
  };

  PartitionId id;
  // running, restoring, replaying, redriving, stopped, borrowed, unfinished or unowned.
  std::string state;
  std::string owner;  // As HOST:PID.
  std::vector<std::string> standbys;
  std::vector<Input> inputs;
  uint64_t rows = 0;
  std::string cause;  // Why it is stopped or unfinished.
};

// Of all processors, or of the one that is named.
absl::StatusOr<std::vector<PartitionStatus>> ReadStatus(Connection& app,
                                                        const std::string& processor = "");

}  // namespace piste::admin
