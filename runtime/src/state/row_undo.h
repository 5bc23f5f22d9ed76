#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "state/row_arena.h"

namespace piste::state {

// What one call of user code has done to one table, so that it can be taken back. A row is encoded
// before its first change, unless it is so large that this would cost more than the call.
class RowUndo {
 public:
  // Rows that hold more of the heap than this are not copied. With 0, nothing is noted.
  void set_limit(size_t bytes) { limit_ = bytes; }

  void BeforeChange(RowArena& arena, RowId id) {
    if (limit_ != 0 && !arena.At(id).noted) Note(arena, id);
  }
  // The call has succeeded.
  void Forget(RowArena& arena) {
    for (const Entry& entry : entries_) arena.At(entry.id).noted = false;
    entries_.clear();
    bytes_.clear();
    complete_ = true;
  }
  // Puts the rows back as they were, with the table's size and its list of changed rows. Gives
  // whether that was possible. If not, the table is fit only to be destroyed.
  bool Apply(RowArena& arena, size_t& size, std::vector<RowId>& changed);

 private:
  struct Entry {
    RowId id;
    bool live;
    bool changed;
    size_t end;  // Of its encoding in `bytes_`.
  };

  void Note(RowArena& arena, RowId id);

  size_t limit_ = 0;
  std::vector<Entry> entries_;
  std::string bytes_;
  std::string encoded_;
  bool complete_ = true;
};

}  // namespace piste::state
