#include "state/row_backing.h"

#include <array>
#include <bit>
#include <utility>

#include "errors.h"

namespace piste::state {
namespace {

size_t MemoryOf(std::string_view key, std::string_view bytes) {
  return 2 * sizeof(std::string) + key.size() + bytes.size();
}

}  // namespace

void RowBacking::Attach(RowSource& source, std::string prefix, size_t rows) {
  source_ = &source;
  prefix_bytes_ = prefix.size();
  key_ = std::move(prefix);
  cached_rows_ = rows;
  partial_ = rows > 0;
}

void RowBacking::Expect(const RowArena& arena, std::span<const std::string_view> keys) {
  std::array<std::string_view, kBatchSize> absent;
  size_t count = 0;
  for (const std::string_view key : keys) {
    if (arena.Find(key) == kNoRow) absent[count++] = key;
  }
  ahead_.Expect(*source_, KeyOf(""), std::span(absent).first(count));
}

RowId RowBacking::Fetch(RowArena& arena, std::string_view key, bool to_replace) {
  const absl::StatusOr<bool> found = ahead_.Get(*source_, KeyOf(key), value_);
  failure_.Update(found.status());
  if (!found.value_or(false)) return kNoRow;
  return Admit(arena, key, to_replace ? std::string_view() : value_);
}

void RowBacking::Fill(RowArena& arena, size_t rows, size_t bytes) {
  if (!partial_) return;
  bool more = false;
  ScanAbsent(arena, fill_from_, [&](std::string_view key, std::string_view value) {
    more = rows-- == 0 || arena.bytes() >= bytes;
    if (more) {
      fill_from_ = key;
    } else {
      Admit(arena, key, IsNull(value) ? "" : value);
    }
    return !more;
  });
  partial_ = more || !failure_.ok();
  if (!partial_) ahead_.Forget();
}

void RowBacking::ScanAbsent(const RowArena& arena, std::string_view from, RowSource::Visit visit) {
  if (!partial_) return;
  const std::string start(KeyOf(from));
  const std::string_view prefix = std::string_view(start).substr(0, prefix_bytes_);
  failure_.Update(source_->Scan(start, [&](std::string_view key, std::string_view value) {
    if (!key.starts_with(prefix)) return false;
    key.remove_prefix(prefix.size());
    return arena.Find(key) != kNoRow || visit(key, value);
  }));
}

RowId RowBacking::Admit(RowArena& arena, std::string_view key, std::string_view value) {
  const RowId id = arena.Add(key);
  Row& row = arena.At(id);
  row.live = row.saved = row.cached = true;
  if (IsNull(value)) return id;
  failure_.Update(Guarded([&] { return arena.type().decode(value, arena.ValueOf(row)); }));
  arena.Weigh(row, value.size());
  return id;
}

void RowBacking::OnSaved(RowArena& arena, RowId id) {
  Row& row = arena.At(id);
  if (!verbatim_.empty()) TakeVerbatim(row.key.view());
  // While rows are fetched, an erased one stays: its erasure may still be on its way to the cache.
  const bool gone = !row.live && !row.cached && !partial_;
  SetDirty(id, row, source_ != nullptr && !gone);
  if (gone) arena.Remove(id);
}

void RowBacking::KeepIfAltered(RowArena& arena, RowId id, std::string_view bytes) {
  if (source_ == nullptr) return;
  Row& row = arena.At(id);
  value_.clear();
  if (arena.type().encode(arena.ValueOf(row), &value_).ok() && value_ == bytes) return;
  verbatim_.emplace(row.key.view(), bytes);
  verbatim_bytes_ += MemoryOf(row.key.view(), bytes);
}

std::optional<std::string> RowBacking::TakeVerbatim(std::string_view key) {
  auto kept = verbatim_.extract(std::string(key));
  if (kept.empty()) return std::nullopt;
  verbatim_bytes_ -= MemoryOf(key, kept.mapped());
  if (verbatim_.empty()) verbatim_.rehash(0);
  return std::move(kept.mapped());
}

void RowBacking::OnMoved(RowArena& arena, RowId from, RowId to) {
  if (!arena.At(to).dirty) return;
  Flip(from);
  Flip(to);
  sweep_hand_ = std::min(sweep_hand_, to);
}

absl::StatusOr<bool> RowBacking::Sweep(RowArena& arena, size_t bytes, RecordQueue& batch) {
  for (RowId id = NextDirty(sweep_hand_); id != kNoRow; id = NextDirty(id)) {
    sweep_hand_ = id;
    if (batch.bytes() >= bytes) return false;
    Row& row = arena.At(id);
    value_.clear();
    if (auto verbatim = verbatim_.empty() ? std::nullopt : TakeVerbatim(row.key.view())) {
      value_ = *std::move(verbatim);
    } else if (row.live) {
      PISTE_RETURN_IF_ERROR(arena.type().encode(arena.ValueOf(row), &value_));
    }
    if (row.live || row.cached)
      batch.Push({.key = KeyOf(row.key.view()), .value = row.live ? value_ : std::string_view()});
    cached_rows_ = cached_rows_ + (row.live ? 1 : 0) - (row.cached ? 1 : 0);
    row.cached = row.live;
    SetDirty(id, row, false);
    if (!row.live && !partial_) arena.Remove(id);
  }
  sweep_hand_ = kNoRow;
  return true;
}

void RowBacking::Evict(RowArena& arena, size_t bytes) {
  ahead_.Forget();
  for (size_t looks = 2 * size_t{arena.end()}; looks > 0 && arena.bytes() > bytes; --looks) {
    clock_hand_ = clock_hand_ + 1 < arena.end() ? clock_hand_ + 1 : 0;
    Row& row = arena.At(clock_hand_);
    if (!row.taken || row.changed || row.dirty) continue;
    if (row.used) {
      row.used = false;
      continue;
    }
    arena.Remove(clock_hand_);
    partial_ = true;
    fill_from_.clear();
  }
}

void RowBacking::SetDirty(RowId id, Row& row, bool dirty) {
  if (row.dirty == dirty) return;
  row.dirty = dirty;
  dirty_rows_ = dirty ? dirty_rows_ + 1 : dirty_rows_ - 1;
  Flip(id);
}

void RowBacking::Flip(RowId id) {
  if (id / kWordBits >= dirty_words_.size()) dirty_words_.resize(id / kWordBits + 1);
  dirty_words_[id / kWordBits] ^= uint64_t{1} << id % kWordBits;
}

RowId RowBacking::NextDirty(RowId from) const {
  uint64_t mask = ~uint64_t{0} << from % kWordBits;
  for (RowId word = from / kWordBits; word < dirty_words_.size(); ++word) {
    const uint64_t bits = dirty_words_[word] & std::exchange(mask, ~uint64_t{0});
    if (bits != 0) return word * kWordBits + std::countr_zero(bits);
  }
  return kNoRow;
}

std::string_view RowBacking::KeyOf(std::string_view row_key) {
  key_.resize(prefix_bytes_);
  return key_.append(row_key);
}

}  // namespace piste::state
