#include "state/row_store.h"

#include <absl/hash/hash.h>
#include <absl/strings/string_view.h>

#include <algorithm>
#include <array>
#include <bit>
#include <memory>

#include <piste/internal/record.h>
#include <piste/processor.h>

#include "errors.h"

namespace piste::state {
namespace {

constexpr size_t kCacheLine = 64;
constexpr int kFirstSegmentBits = 2;
constexpr size_t kFirstSegmentRows = size_t{1} << kFirstSegmentBits;
// A smaller table stays in the processor's cache by itself.
constexpr size_t kPrefetchFromRows = 2048;
constexpr size_t kSaveLookahead = 16;

uint32_t Hash(std::string_view key) {
  return static_cast<uint32_t>(absl::Hash<absl::string_view>()({key.data(), key.size()}));
}

size_t SegmentOf(RowId id) {
  return std::bit_width(id + kFirstSegmentRows) - 1 - kFirstSegmentBits;
}

size_t RoundUp(size_t size, size_t alignment) {
  return (size + alignment - 1) / alignment * alignment;
}

}  // namespace

RowStore::RowStore(std::string_view name, internal::StateKind kind, const internal::RowType& type)
    : name_(name), kind_(kind), type_(type) {}

RowStore::~RowStore() {
  for (RowId id = 0; id < next_id_; ++id) {
    Row& row = At(id);
    if (row.live || row.changed) type_.destroy(ValueOf(row));
    std::destroy_at(&row);
  }
}

const void* RowStore::Find(std::string_view key) const {
  const RowId id = Lookup(key, Hash(key));
  return id != kNoRow && At(id).live ? ValueOf(At(id)) : nullptr;
}

void* RowStore::Mutable(std::string_view key) {
  const RowId id = Ensure(key);
  Row& row = At(id);
  MarkChanged(id, row);
  return ValueOf(row);
}

bool RowStore::Erase(std::string_view key) {
  const RowId id = Lookup(key, Hash(key));
  if (id == kNoRow || !At(id).live) return false;
  MarkChanged(id, At(id));
  At(id).live = false;
  --size_;
  return true;
}

void RowStore::Advance(Cursor& cursor) const {
  while (cursor.next < next_id_) {
    Row& row = At(static_cast<RowId>(cursor.next++));
    if (!row.live) continue;
    cursor.key = row.key.view();
    cursor.value = ValueOf(row);
    return;
  }
  cursor.value = nullptr;
}

// GCC drops a call to a function that only prefetches, as having no effect.
[[gnu::always_inline]] inline void RowStore::PrefetchRow(RowId id) const {
  const auto* start = static_cast<const std::byte*>(ValueOf(At(id)));
  __builtin_prefetch(start);
  __builtin_prefetch(start + segments_[SegmentOf(id)].row_bytes - 1);
}

void RowStore::Prefetch(std::span<const std::string_view> keys) const {
  if (size_ < kPrefetchFromRows) return;
  std::array<uint32_t, kBatchSize> hashes;
  for (size_t i = 0; i < keys.size(); ++i) {
    hashes[i] = Hash(keys[i]);
    index_.Prefetch(hashes[i]);
  }
  for (size_t i = 0; i < keys.size(); ++i) {
    const RowId likely = index_.Find(hashes[i], [](RowId) { return true; });
    if (likely != kNoRow) PrefetchRow(likely);
  }
}

absl::Status RowStore::SaveChanges(Save save) {
  std::string encoded;
  for (size_t i = 0; i < changed_.size(); ++i) {
    if (i + kSaveLookahead < changed_.size()) PrefetchRow(changed_[i + kSaveLookahead]);
    Row& row = At(changed_[i]);
    if (row.live) {
      encoded.clear();
      PISTE_RETURN_IF_ERROR(type_.encode(ValueOf(row), &encoded));
      PISTE_RETURN_IF_ERROR(save(row.key.view(), encoded));
      row.saved = true;
      row.changed = false;
    } else {
      if (row.saved) PISTE_RETURN_IF_ERROR(save(row.key.view(), {}));
      Remove(changed_[i]);
    }
  }
  changed_.clear();
  return absl::OkStatus();
}

absl::Status RowStore::Load(std::string_view key, std::string_view value) {
  if (internal::IsNull(value)) {
    if (const RowId id = Lookup(key, Hash(key)); id != kNoRow) {
      Remove(id);
      --size_;
    }
    return absl::OkStatus();
  }
  Row& row = At(Ensure(key));
  if (row.saved) type_.reset(ValueOf(row));
  row.saved = true;
  return type_.decode(value, ValueOf(row));
}

RowStore::Row& RowStore::At(RowId id) const {
  const size_t number = SegmentOf(id);
  const size_t place = id + kFirstSegmentRows - (kFirstSegmentRows << number);
  const Segment& segment = segments_[number];
  return *reinterpret_cast<Row*>(segment.pages.data() + place * segment.row_bytes + type_.size);
}

// A table's keys tend to be alike, so those seen so far tell how much room to leave for the next.
void RowStore::AddSegment() {
  const size_t usual_key = std::min(longest_key_, key_bytes_ * 3 / 2 / (next_id_ + size_t{1}));
  const size_t room = usual_key > RowKey::kMostRoom ? 0 : usual_key;
  const size_t row_bytes =
      RoundUp(type_.size + sizeof(Row) + std::max(room, RowKey::kLeastRoom), type_.alignment);
  const size_t rows = kFirstSegmentRows << segments_.size();
  segments_.push_back({Pages(rows * row_bytes, std::max(type_.alignment, kCacheLine)), row_bytes});
}

RowId RowStore::Lookup(std::string_view key, uint32_t hash) const {
  return index_.Find(hash, [&](RowId id) { return At(id).key == key; });
}

RowId RowStore::Ensure(std::string_view key) {
  const uint32_t hash = Hash(key);
  const RowId id = Lookup(key, hash);
  if (id == kNoRow) return Add(key, hash);
  if (Row& row = At(id); !row.live) {
    type_.reset(ValueOf(row));
    row.live = true;
    ++size_;
  }
  return id;
}

RowId RowStore::Add(std::string_view key, uint32_t hash) {
  RowId id = next_id_;
  if (free_.empty()) {
    longest_key_ = std::max(longest_key_, key.size());
    key_bytes_ += key.size();
    if (SegmentOf(id) == segments_.size()) AddSegment();
    ++next_id_;
  } else {
    id = free_.back();
    free_.pop_back();
  }
  const size_t key_room = segments_[SegmentOf(id)].row_bytes - type_.size - sizeof(Row);
  Row* row = new (&At(id)) Row{.key = RowKey(key, key_room)};
  type_.construct(ValueOf(*row));
  row->live = true;
  ++size_;
  index_.Insert(hash, id);
  return id;
}

void RowStore::Remove(RowId id) {
  Row& row = At(id);
  index_.Remove(Hash(row.key.view()), id);
  type_.destroy(ValueOf(row));
  std::destroy_at(&row);
  new (&row) Row{.key = RowKey("", 0)};
  free_.push_back(id);
}

void RowStore::MarkChanged(RowId id, Row& row) {
  if (row.changed) return;
  changed_.push_back(id);
  row.changed = true;
}

std::vector<RowStore*> StoresOf(const Processor& processor) {
  std::vector<RowStore*> stores;
  for (const auto& rows : internal::StateAccess::Declared(processor)) {
    stores.push_back(static_cast<RowStore*>(rows.get()));
  }
  return stores;
}

}  // namespace piste::state

namespace piste::internal {

Rows* StateAccess::Declare(Processor* owner, std::string_view name, StateKind kind,
                           const RowType& type) {
  return owner->state_.emplace_back(std::make_unique<state::RowStore>(name, kind, type)).get();
}

std::span<const std::unique_ptr<Rows>> StateAccess::Declared(const Processor& owner) {
  return owner.state_;
}

}  // namespace piste::internal
