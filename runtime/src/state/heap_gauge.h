#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

#include <piste/internal/rows.h>

namespace piste::state {

// Estimates how much of the heap a table's values hold. Asking a value is slow, so a few are
// asked, and the others are judged by the sizes of their encodings.
class HeapGauge {
 public:
  // A size as a tiny floating-point number, rounded up as an allocator would.
  using Weight = uint8_t;

  void Weigh(const internal::RowType& type, const void* value, size_t encoded_bytes,
             Weight& weight) {
    encoded_bytes += kLeastEncodedBytes;
    if (encoded_bytes >= bytes_until_sample_) Sample(type, value, encoded_bytes);
    bytes_until_sample_ -= encoded_bytes;
    Forget(weight);
    weight = WeightOf(static_cast<size_t>(static_cast<double>(encoded_bytes) * expansion_));
    bytes_ += BytesOf(weight);
  }
  void Forget(Weight weight) { bytes_ -= BytesOf(weight); }

  size_t bytes() const { return bytes_; }
  // About the size that Weigh was given, for a value that holds its contents on the heap.
  size_t EncodedBytesOf(Weight weight) const {
    return static_cast<size_t>(static_cast<double>(BytesOf(weight)) / std::max(expansion_, 1.0));
  }
  static size_t BytesOf(Weight weight) {
    return weight < 8 ? weight : size_t{8U + weight % 8U} << (weight / 8 - 1);
  }

 private:
  static constexpr size_t kLeastEncodedBytes = 4;
  static constexpr size_t kSampleEveryBytes = size_t{16} << 10;
  // A value that has been emptied may keep its capacity, which says nothing of the others.
  static constexpr double kMostExpansion = 64;

  static Weight WeightOf(size_t bytes) {
    const auto exponent = static_cast<size_t>(std::bit_width(bytes >> 4));
    return static_cast<Weight>(8 * exponent + (bytes >> exponent) + (exponent > 0 ? 1 : 0));
  }

  // Sampling by bytes lets no large row slip by.
  void Sample(const internal::RowType& type, const void* value, size_t encoded_bytes) {
    const double seen = std::min(static_cast<double>(type.heap_bytes(value, encoded_bytes)) /
                                     static_cast<double>(encoded_bytes),
                                 kMostExpansion);
    expansion_ = bytes_until_sample_ == 0 ? seen : (3 * expansion_ + seen) / 4;
    bytes_until_sample_ = encoded_bytes + kSampleEveryBytes;
  }

  size_t bytes_ = 0;
  size_t bytes_until_sample_ = 0;
  double expansion_ = 0;
};

}  // namespace piste::state
