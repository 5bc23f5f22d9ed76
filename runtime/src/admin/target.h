#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <string>

#include "admin/connection.h"

namespace piste::admin {

// A place in any partition, as a user names it.
struct Target {
  enum Kind { kStart, kEnd, kOffset, kTime };

  Kind kind = kStart;
  int64_t number = 0;  // The offset, or milliseconds since 1970.

  // As ParseTarget takes it.
  std::string ToString() const;
};

// "start", "end", an offset, a time with its zone, or a date, which is in UTC.
absl::StatusOr<Target> ParseTarget(const std::string& text);

// The offset of the first record that is not before it. An offset must lie within the partition.
absl::StatusOr<int64_t> Locate(Connection& app, const TopicPartition& partition,
                               const Target& target);

}  // namespace piste::admin
