#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/status/status.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "state/read_ahead.h"
#include "state/record_queue.h"
#include "state/row_arena.h"
#include "state/row_source.h"

namespace piste::state {

// One table's part of the local cache: which rows it lacks, and the moves of rows between it and
// memory. A row in memory, even an erased one, outdates the cache's version.
class RowBacking {
 public:
  // Before the arena has any row. The keys of the table's `rows` rows begin with `prefix`.
  void Attach(RowSource& source, std::string prefix, size_t rows);

  // Whether some rows are only in the cache.
  bool partial() const { return partial_; }
  size_t cached_rows() const { return cached_rows_; }
  size_t dirty_rows() const { return dirty_rows_; }
  size_t bytes() const { return ahead_.bytes() + verbatim_bytes_; }
  // After the cache has failed to give a row, nothing that the table says can be trusted.
  const absl::Status& failure() const { return failure_; }

  // Up to kBatchSize rows with these keys are likely to be asked for next.
  void Expect(const RowArena& arena, std::span<const std::string_view> keys);
  // Brings in a row that is not in memory, or gives kNoRow. It is not decoded if it is only
  // `to_replace`.
  RowId Fetch(RowArena& arena, std::string_view key, bool to_replace);
  // Brings in up to so many further rows, until the arena has `bytes`.
  void Fill(RowArena& arena, size_t rows, size_t bytes);

  // Shows the rows from the key `from` on that are only in the cache, as long as `visit` says.
  void ScanAbsent(const RowArena& arena, std::string_view from, RowSource::Visit visit);

  // The journal has a new version of the row, or its erasure.
  void OnSaved(RowArena& arena, RowId id);
  // That version has just been decoded from `bytes`. A codec may drop what a later build of it has
  // written, and the cache must not, since that build may start from it.
  void KeepIfAltered(RowArena& arena, RowId id, std::string_view bytes);
  void OnMoved(RowArena& arena, RowId from, RowId to);

  // A sweep visits every row that is dirty at its start. While no row has unsaved changes, Sweep
  // adds some to `batch`, until that has `bytes`, and gives whether the sweep is complete.
  void StartSweep() { sweep_hand_ = 0; }
  absl::StatusOr<bool> Sweep(RowArena& arena, size_t bytes, RecordQueue& batch);
  // Drops rows that have not been used lately, until the arena is down to `bytes` or only unwritten
  // rows remain. All that was swept must have been written.
  void Evict(RowArena& arena, size_t bytes);

 private:
  static constexpr RowId kWordBits = 64;

  RowId Admit(RowArena& arena, std::string_view key, std::string_view value);
  std::optional<std::string> TakeVerbatim(std::string_view key);
  void SetDirty(RowId id, Row& row, bool dirty);
  void Flip(RowId id);
  RowId NextDirty(RowId from) const;
  std::string_view KeyOf(std::string_view row_key);

  RowSource* source_ = nullptr;
  size_t prefix_bytes_ = 0;
  std::string key_;  // The prefix, and the last row's key.
  std::string value_;
  ReadAhead ahead_;
  bool partial_ = false;
  std::string fill_from_;
  size_t cached_rows_ = 0;
  absl::Status failure_;
  // The journal's bytes of the dirty rows that would not be encoded the same.
  absl::flat_hash_map<std::string, std::string> verbatim_;
  size_t verbatim_bytes_ = 0;

  // The rows' `dirty` flags again, so that a sweep need not read the clean ones.
  std::vector<uint64_t> dirty_words_;
  size_t dirty_rows_ = 0;
  RowId sweep_hand_ = 0;
  RowId clock_hand_ = 0;
};

}  // namespace piste::state
