#pragma once

#include <cstdint>
#include <string_view>

namespace piste::internal {

inline constexpr int64_t kNoOffset = -1;
inline constexpr int64_t kNoTimestamp = -1;

// A view of one Kafka record. A null key or value has null data; an empty one does not.
struct Record {
  std::string_view key;
  std::string_view value;
  std::string_view packed_headers;
  int64_t offset = kNoOffset;
  int64_t timestamp_ms = kNoTimestamp;
};

inline bool IsNull(std::string_view bytes) { return bytes.data() == nullptr; }

}  // namespace piste::internal
