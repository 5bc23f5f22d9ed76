#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

#include "state/pages.h"

namespace piste::state {

using RowId = uint32_t;
inline constexpr RowId kNoRow = std::numeric_limits<RowId>::max();

// Finds rows by the hash of their keys, with linear probing. It is not a library's map because a
// batch must learn where its rows are without waiting for them, and because growing it must not
// read the rows.
class RowIndex {
 public:
  RowIndex() : pages_(sizeof(Slot) * capacity_, alignof(Slot)) {}

  // The first row with this hash that `matches`, or kNoRow.
  template <class Matches>
  RowId Find(uint32_t hash, const Matches& matches) const {
    for (size_t at = Home(hash); slots()[at].used(); at = After(at)) {
      const Slot slot = slots()[at];
      if (slot.hash == hash && matches(slot.row())) return slot.row();
    }
    return kNoRow;
  }

  [[gnu::always_inline]] void Prefetch(uint32_t hash) const {
    __builtin_prefetch(&slots()[Home(hash)]);
  }
  void Insert(uint32_t hash, RowId row);
  void Remove(uint32_t hash, RowId row);
  size_t bytes() const { return capacity_ * sizeof(Slot); }

 private:
  struct Slot {
    uint32_t hash;
    uint32_t row_plus_one;

    bool used() const { return row_plus_one != 0; }
    RowId row() const { return row_plus_one - 1; }
  };

  Slot* slots() const { return reinterpret_cast<Slot*>(pages_.data()); }
  // Scaling keeps slots in the order of their hashes, so growth is one sequential pass.
  size_t Home(uint32_t hash) const { return (hash * capacity_) >> 32; }
  size_t After(size_t at) const { return at + 1 < capacity_ ? at + 1 : 0; }
  size_t Distance(size_t from, size_t to) const {
    return to >= from ? to - from : to + capacity_ - from;
  }
  void Place(Slot slot);
  void Grow();

  uint64_t capacity_ = 8;
  size_t size_ = 0;
  Pages pages_;
};

}  // namespace piste::state
