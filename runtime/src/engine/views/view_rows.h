#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <memory>
#include <shared_mutex>
#include <span>
#include <string>
#include <string_view>

#include <piste/internal/rows.h>

#include "state/heap_gauge.h"

namespace piste::engine {

// The latest record of each key of a view. One thread changes it. Values are replaced and never
// changed, so other threads need the lock only to find them.
class ViewRows {
 public:
  struct Row {
    enum Kind : uint8_t { kErased, kValue, kUnreadable };

    std::shared_ptr<const void> value;  // For kUnreadable, a std::string that says why.
    int64_t timestamp_ms = 0;
    int32_t partition = 0;
    Kind kind = kErased;
    state::HeapGauge::Weight weight = 0;
  };
  struct Update {
    std::string_view key;
    Row row;
    size_t encoded_bytes = 0;
  };

  // When partitions are added to a topic, a key may come to be in two. The later timestamp wins
  // then, so rows from `several_partitions` keep their tombstones until FinishLoading.
  ViewRows(const internal::RowType& type, bool several_partitions)
      : type_(type), keeps_erased_(several_partitions) {}

  // Leaves the old values in `updates`, to be destroyed outside the lock.
  void Apply(std::span<Update> updates);
  void FinishLoading();
  size_t bytes() const;

  // For the thread that changes it. Both throw if the row is unreadable.
  const void* Find(std::string_view key) const;
  // For any thread.
  std::shared_ptr<const void> Pin(std::string_view key) const;
  size_t size() const;

 private:
  const Row* Lookup(std::string_view key) const;
  void Replace(Update& update);

  const internal::RowType& type_;
  bool keeps_erased_;
  state::HeapGauge gauge_;
  size_t key_bytes_ = 0;

  mutable std::shared_mutex mutex_;
  absl::flat_hash_map<std::string, Row> rows_;
  size_t size_ = 0;  // Without the erased.
};

}  // namespace piste::engine
