#include "state/row_index.h"

#include <span>
#include <stdexcept>
#include <utility>

namespace piste::state {

void RowIndex::Insert(uint32_t hash, RowId row) {
  if (size_ >= capacity() / 4 * 3) Grow();
  Place({hash, row + 1});
  ++size_;
}

void RowIndex::Remove(uint32_t hash, RowId row) {
  size_t hole = Home(hash);
  while (slots()[hole].row() != row) hole = After(hole);
  // Close the hole with each later slot whose search would otherwise end at it.
  const size_t mask = capacity() - 1;
  for (size_t at = After(hole); slots()[at].used(); at = After(at)) {
    const size_t from_home = (at - Home(slots()[at].hash)) & mask;
    if (from_home >= ((at - hole) & mask)) {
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
  if (bits_ == 32) throw std::length_error("a table holds at most 3 billion rows in a partition");
  const std::span<const Slot> old_slots(slots(), capacity());
  const Pages old_pages = std::exchange(pages_, Pages(2 * old_slots.size_bytes(), alignof(Slot)));
  ++bits_;
  for (const Slot slot : old_slots) {
    if (slot.used()) Place(slot);
  }
}

}  // namespace piste::state
