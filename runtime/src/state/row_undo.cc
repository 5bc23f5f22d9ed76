#include "state/row_undo.h"

#include <algorithm>
#include <string_view>

#include "errors.h"

namespace piste::state {

void RowUndo::Note(RowArena& arena, RowId id) {
  Row& row = arena.At(id);
  row.noted = true;
  if (row.live && complete_) {
    encoded_.clear();
    complete_ = arena.type().size + HeapGauge::BytesOf(row.weight) <= limit_ &&
                Guarded([&] { return arena.type().stash(arena.ValueOf(row), &encoded_); }).ok();
    // A row can grow large between two checkpoints.
    if (complete_) arena.Weigh(row, encoded_.size());
    bytes_.append(encoded_);
  }
  entries_.push_back({id, row.live, row.changed, bytes_.size()});
}

bool RowUndo::Apply(RowArena& arena, size_t& size, std::vector<RowId>& changed) {
  if (limit_ == 0 || !complete_) return false;
  size_t begin = 0;
  for (const Entry& entry : entries_) {
    Row& row = arena.At(entry.id);
    const std::string_view encoded = std::string_view(bytes_).substr(begin, entry.end - begin);
    begin = entry.end;
    size = size + (entry.live ? 1 : 0) - (row.live ? 1 : 0);
    row.live = entry.live;
    // The call's newly changed rows are the last on the list. One that is not live stays on it,
    // so that the next checkpoint removes it.
    if (!entry.changed && entry.live) row.changed = false;
    arena.type().reset(arena.ValueOf(row));
    if (entry.live &&
        !Guarded([&] { return arena.type().decode(encoded, arena.ValueOf(row)); }).ok())
      return false;
  }
  const auto first =
      changed.end() - static_cast<ptrdiff_t>(std::min(entries_.size(), changed.size()));
  changed.erase(
      std::remove_if(first, changed.end(), [&](RowId id) { return !arena.At(id).changed; }),
      changed.end());
  Forget(arena);
  return true;
}

}  // namespace piste::state
