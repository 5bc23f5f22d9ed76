// How piste's own topics are made, whether by an app or by a command.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "engine/ports/catalog.h"
#include "engine/topic_names.h"

namespace piste::engine {

inline constexpr size_t kSmallSegmentBytes = size_t{1} << 20;
inline constexpr size_t kLargeSegmentBytes = size_t{64} << 20;

inline OwnTopic ClaimsTopic(const std::string& app) {
  // Each takeover reads them all. One that misses a tombstone only fences a writer for nothing.
  constexpr int64_t kTombstoneMs = 300'000;
  return {.name = ClaimsName(app),
          .partitions = 1,
          .segment_bytes = kSmallSegmentBytes,
          .forget_after_ms = kTombstoneMs};
}

inline OwnTopic FleetTopic(std::string name) {
  return {.name = std::move(name), .partitions = 1, .segment_bytes = kSmallSegmentBytes};
}

inline OwnTopic JournalTopic(std::string name, int32_t partitions) {
  return {.name = std::move(name), .partitions = partitions, .segment_bytes = kLargeSegmentBytes};
}

inline OwnTopic DeadLettersTopic(std::string name, int32_t partitions, size_t record_bytes) {
  return {.name = std::move(name),
          .partitions = partitions,
          .segment_bytes = kLargeSegmentBytes,
          .compacted = false,
          .record_bytes = record_bytes};
}

}  // namespace piste::engine
