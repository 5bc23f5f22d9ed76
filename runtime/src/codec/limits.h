// What a JSON or Avro value may take. docs/serialization.md states the same.
#pragma once

#include <cstddef>

namespace piste::codec {

inline constexpr size_t kMaxValueBytes = 16 << 20;
// As protobuf's own limit.
inline constexpr int kMaxDepth = 100;
// An Avro null takes no bytes, so a record's size does not bound what it holds.
inline constexpr size_t kMaxAvroValues = 4'000'000;

}  // namespace piste::codec
