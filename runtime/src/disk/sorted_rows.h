#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "state/record_queue.h"

namespace piste::disk {

// A batch of rows in the order of their keys' bytes. It takes 8 bytes a row for the order.
class SortedRows {
 public:
  static constexpr size_t kMaxBytes = size_t{1} << 30;

  struct Row {
    std::string_view key;
    std::string_view value;  // Null for a row that is erased.
  };

  // Takes at most kMaxBytes.
  explicit SortedRows(state::RecordQueue rows);

  size_t size() const { return order_.size(); }
  // Quickest when they are asked for in order.
  Row operator[](size_t index) const;

 private:
  // Four bytes of a row's key, above the row's offset in bytes_, so that integers are sorted.
  using Entry = uint64_t;

  Row RowOf(Entry entry) const;
  // The entries' keys agree in their first `depth` bytes, if short ones are padded with zeros.
  void Sort(std::span<Entry> entries, size_t depth);
  size_t SharedLength(std::span<const Entry> entries, size_t depth) const;

  std::unique_ptr<char[]> bytes_;
  std::vector<Entry> order_;
};

}  // namespace piste::disk
