#include "state/row_arena.h"

#include <absl/hash/hash.h>
#include <absl/strings/string_view.h>

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

namespace piste::state {
namespace {

constexpr size_t kCacheLine = 64;
// Smaller tables stay in the processor's cache by themselves, even those of many partitions.
constexpr size_t kPrefetchFromRows = 128;
constexpr size_t kPackFromFreeRows = 16;

size_t RoundUp(size_t size, size_t alignment) {
  return (size + alignment - 1) / alignment * alignment;
}

}  // namespace

RowArena& RowArena::operator=(RowArena&& other) noexcept {
  std::swap(type_, other.type_);
  std::swap(index_, other.index_);
  std::swap(guesses_, other.guesses_);
  std::swap(segments_, other.segments_);
  std::swap(end_, other.end_);
  std::swap(free_, other.free_);
  std::swap(longest_key_, other.longest_key_);
  std::swap(usual_key_sum_, other.usual_key_sum_);
  std::swap(row_bytes_, other.row_bytes_);
  std::swap(heap_, other.heap_);
  return *this;
}

RowArena::~RowArena() {
  for (RowId id = 0; id < end_; ++id) {
    if (At(id).taken) Vacate(id);
  }
}

uint32_t RowArena::Hash(std::string_view key) {
  return static_cast<uint32_t>(absl::Hash<absl::string_view>()({key.data(), key.size()}));
}

RowId RowArena::Add(std::string_view key) {
  const uint32_t hash = Hash(key);
  if (free_.empty()) {
    longest_key_ = std::max(longest_key_, key.size());
    usual_key_sum_ += key.size();
    if (SegmentOf(end_) == segments_.size()) AddSegment();
    Occupy(end_, key);
    index_.Insert(hash, end_);
    return end_++;
  }
  const RowId id = free_.back();
  Occupy(id, key);
  free_.pop_back();
  index_.Insert(hash, id);
  return id;
}

void RowArena::Remove(RowId id) {
  index_.Remove(Hash(At(id).key.view()), id);
  heap_.Forget(At(id).weight);
  Vacate(id);
  free_.push_back(id);
}

void RowArena::Prefetch(std::span<const std::string_view> keys) {
  if (end_ < kPrefetchFromRows) return;
  std::array<uint32_t, kBatchSize> hashes;
  for (size_t i = 0; i < keys.size(); ++i) {
    hashes[i] = Hash(keys[i]);
    index_.Prefetch(hashes[i]);
  }
  guesses_.resize(kGuesses, kNoRow);
  std::array<RowId, kBatchSize> likely;
  for (size_t i = 0; i < keys.size(); ++i) {
    likely[i] = index_.Find(hashes[i], [](RowId) { return true; });
    guesses_[GuessFor(keys[i])] = likely[i];
    if (likely[i] != kNoRow) PrefetchRow(likely[i]);
  }
  if (longest_key_ <= RowKey::kMostRoom) return;
  // Such keys are on the heap.
  for (const RowId id : std::span(likely).first(keys.size())) {
    const std::string_view key = id != kNoRow ? At(id).key.view() : "";
    for (size_t at = 0; at < key.size(); at += kCacheLine) __builtin_prefetch(&key[at]);
  }
}

bool RowArena::sparse() const {
  return free_.size() >= kPackFromFreeRows && free_.size() > end_ / 3;
}

void RowArena::Pack(absl::FunctionRef<void(RowId from, RowId to)> on_move) {
  const auto packed_end = static_cast<RowId>(size());
  RowId from = packed_end;
  for (const RowId to : std::exchange(free_, {})) {
    if (to >= packed_end) continue;
    while (!At(from).taken) ++from;
    Row& old = At(from);
    Row& moved = Occupy(to, old.key.view());
    type_->move(ValueOf(old), ValueOf(moved));
    static_cast<RowFlags&>(moved) = old;
    Vacate(from);
    on_move(from, to);
  }
  usual_key_sum_ = usual_key_sum_ / end_ * packed_end;
  end_ = packed_end;
  while (!segments_.empty() && FirstOf(segments_.size() - 1) >= end_) segments_.pop_back();
  if (!segments_.empty()) {
    Segment& last = segments_.back();
    last.pages.ReleaseFrom((end_ - FirstOf(segments_.size() - 1)) * last.row_bytes);
  }
  index_ = RowIndex();
  for (RowId id = 0; id < end_; ++id) index_.Insert(Hash(At(id).key.view()), id);
}

// A table's keys tend to be alike, so those seen so far tell how much room to leave for the next.
void RowArena::AddSegment() {
  const size_t usual_key = std::min(longest_key_, usual_key_sum_ * 3 / 2 / (end_ + size_t{1}));
  const size_t room = usual_key > RowKey::kMostRoom ? 0 : usual_key;
  const size_t row_bytes =
      RoundUp(type_->size + sizeof(Row) + std::max(room, RowKey::kLeastRoom), type_->alignment);
  const size_t rows = kFirstSegmentRows << segments_.size();
  segments_.push_back({Pages(rows * row_bytes, std::max(type_->alignment, kCacheLine)), row_bytes});
}

Row& RowArena::Occupy(RowId id, std::string_view key) {
  type_->construct(ValueOf(At(id)));
  const size_t key_room = segments_[SegmentOf(id)].row_bytes - type_->size - sizeof(Row);
  Row* row = new (&At(id)) Row{{.taken = true}, RowKey(key, key_room)};
  row_bytes_ += BytesOf(id);
  return *row;
}

void RowArena::Vacate(RowId id) {
  Row& row = At(id);
  row_bytes_ -= BytesOf(id);
  type_->destroy(ValueOf(row));
  std::destroy_at(&row);
  new (&row) Row{{}, RowKey("", 0)};
}

size_t RowArena::BytesOf(RowId id) const {
  return segments_[SegmentOf(id)].row_bytes + At(id).key.heap_bytes();
}

}  // namespace piste::state
