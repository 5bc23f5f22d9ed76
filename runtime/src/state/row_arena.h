#pragma once

#include <absl/functional/function_ref.h>

#include <bit>
#include <span>
#include <string_view>
#include <vector>

#include <piste/internal/rows.h>

#include "state/heap_gauge.h"
#include "state/pages.h"
#include "state/row_index.h"
#include "state/row_key.h"

namespace piste::state {

// How many records are looked at together, so that their cache misses overlap.
inline constexpr size_t kBatchSize = 64;

struct RowFlags {
  bool taken : 1 = false;    // The place holds a value.
  bool live : 1 = false;     // An erased row stays until all who must know of that do.
  bool changed : 1 = false;  // Since the last checkpoint was cut.
  bool saved : 1 = false;    // The journal has a version.
  bool cached : 1 = false;   // The local cache has a version.
  bool dirty : 1 = false;    // The cache lacks the journal's version.
  bool used : 1 = false;     // Since eviction last passed it.
  bool noted : 1 = false;    // RowUndo has it as it was before this call.
  HeapGauge::Weight weight = 0;
};

// It stands between the value and the key's bytes, so that a small row is one cache line.
struct Row : RowFlags {
  RowKey key;
};

// The rows of one table that are in memory, by key and by number. Only Pack moves them.
class RowArena {
 public:
  explicit RowArena(const internal::RowType& type) : type_(&type) {}
  RowArena(const RowArena&) = delete;
  RowArena& operator=(RowArena&& other) noexcept;
  ~RowArena();

  RowId Find(std::string_view key) const {
    const RowId guess = guesses_.empty() ? kNoRow : guesses_[GuessFor(key)];
    if (guess < end_ && At(guess).key == key && At(guess).taken) return guess;
    return index_.Find(Hash(key), [&](RowId id) { return At(id).key == key; });
  }
  // A row with a new value, and no flag but `taken`.
  RowId Add(std::string_view key);
  void Remove(RowId id);

  Row& At(RowId id) const {
    const size_t number = SegmentOf(id);
    const Segment& segment = segments_[number];
    return *reinterpret_cast<Row*>(segment.pages.data() +
                                   (id - FirstOf(number)) * segment.row_bytes + type_->size);
  }
  void* ValueOf(Row& row) const { return reinterpret_cast<std::byte*>(&row) - type_->size; }
  const internal::RowType& type() const { return *type_; }
  // All rows have lower numbers.
  RowId end() const { return end_; }
  size_t size() const { return end_ - free_.size(); }

  // Starts to fetch the rows of up to kBatchSize keys from memory.
  void Prefetch(std::span<const std::string_view> keys);
  // GCC drops a call to a function that only prefetches, as having no effect.
  [[gnu::always_inline]] void PrefetchRow(RowId id) const {
    const auto* start = static_cast<const std::byte*>(ValueOf(At(id)));
    __builtin_prefetch(start);
    __builtin_prefetch(start + segments_[SegmentOf(id)].row_bytes - 1);
  }

  // Notes how much memory the row holds, given the size of its encoding.
  void Weigh(Row& row, size_t encoded_bytes) {
    heap_.Weigh(*type_, ValueOf(row), encoded_bytes, row.weight);
  }
  size_t EncodedBytesOf(const Row& row) const { return heap_.EncodedBytesOf(row.weight); }
  size_t bytes() const { return row_bytes_ + heap_.bytes() + index_.bytes(); }

  // Whether enough places are free for Pack to pay.
  bool sparse() const;
  // Moves the last rows into the free places, and gives the memory back.
  void Pack(absl::FunctionRef<void(RowId from, RowId to)> on_move);

 private:
  static constexpr int kFirstSegmentBits = 2;
  static constexpr size_t kFirstSegmentRows = size_t{1} << kFirstSegmentBits;

  static constexpr size_t kGuesses = 512;

  struct Segment {
    Pages pages;
    size_t row_bytes;
  };

  static uint32_t Hash(std::string_view key);
  static size_t GuessFor(std::string_view key) {
    return reinterpret_cast<uintptr_t>(key.data()) / 32 % kGuesses;
  }
  static size_t SegmentOf(RowId id) {
    return std::bit_width(id + kFirstSegmentRows) - 1 - kFirstSegmentBits;
  }
  static size_t FirstOf(size_t segment) {
    return (kFirstSegmentRows << segment) - kFirstSegmentRows;
  }
  void AddSegment();
  Row& Occupy(RowId id, std::string_view key);
  void Vacate(RowId id);
  size_t BytesOf(RowId id) const;

  const internal::RowType* type_;
  RowIndex index_;
  // The rows that Prefetch came to, by where each key lay. A handler mostly asks with the record's
  // own key, and is then spared a second search.
  std::vector<RowId> guesses_;
  std::vector<Segment> segments_;  // Each holds twice the rows of the one before.
  RowId end_ = 0;
  std::vector<RowId> free_;
  size_t longest_key_ = 0;
  size_t usual_key_sum_ = 0;  // Of the rows that took new numbers.
  size_t row_bytes_ = 0;
  HeapGauge heap_;
};

}  // namespace piste::state
