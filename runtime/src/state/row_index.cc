#include "state/row_index.h"

#include <span>
#include <stdexcept>
#include <utility>

namespace piste::state {

void RowIndex::Insert(uint32_t hash, RowId row) {
  if (size_ >= capacity_ * 4 / 5) Grow();
  Place({hash, row + 1});
  ++size_;
}

void RowIndex::Remove(uint32_t hash, RowId row) {
  size_t hole = Home(hash);
  while (slots()[hole].row() != row) hole = After(hole);
  // Close the hole with each later slot whose search would otherwise end at it.
  for (size_t at = After(hole); slots()[at].used(); at = After(at)) {
    if (Distance(Home(slots()[at].hash), at) >= Distance(hole, at)) {
      slots()[hole] = slots()[at];
      hole = at;
    }
  }
  slots()[hole] = {};
  --size_;
}

void RowIndex::Place(Slot slot) {
  size_t at = Home(slot.hash);
  while (slots()[at].used()) at = After(at);
  slots()[at] = slot;
}

void RowIndex::Grow() {
  // Small steps leave less of it empty, and a pass is cheap.
  const uint64_t capacity = capacity_ + capacity_ / 4;
  if (capacity > kNoRow)
    throw std::length_error("a table holds at most 2 billion rows in a partition");
  const std::span<const Slot> old_slots(slots(), capacity_);
  const Pages old_pages = std::exchange(pages_, Pages(capacity * sizeof(Slot), alignof(Slot)));
  capacity_ = capacity;
  for (const Slot slot : old_slots) {
    if (slot.used()) Place(slot);
  }
}

}  // namespace piste::state
