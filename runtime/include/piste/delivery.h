// What became of a record that a Producer has sent.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <functional>

namespace piste {

// Where Kafka has stored it.
struct Delivery {
  int32_t partition;
  int64_t offset;  // -1 if the broker knew a retry for a duplicate, and no longer knew its place.

  bool operator==(const Delivery&) const = default;
};

// DeadlineExceeded means that the record may have been written all the same.
using OnDelivery = std::function<void(const absl::StatusOr<Delivery>&)>;

}  // namespace piste
