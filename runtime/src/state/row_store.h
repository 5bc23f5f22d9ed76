#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/status.h>

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <piste/internal/rows.h>

#include "state/row_arena.h"
#include "state/row_backing.h"
#include "state/row_undo.h"
#include "state/timetable.h"

namespace piste::state {

// The rows of one member of a processor, and which of them have changed. Those that user code asks
// for are in memory until its call returns. If the cache fails to give one, the asking throws.
class RowStore final : public internal::Rows {
 public:
  RowStore(std::string_view name, internal::StateKind kind, const internal::RowType& type,
           internal::Timing timing);
  // Between calls of user code: takes the rows of the same table in another instance.
  void TakeRows(RowStore& other);

  const void* Find(std::string_view key) override;
  void* Mutable(std::string_view key) override;
  bool Erase(std::string_view key) override;
  void Stamp(std::string_view key, void* row, int64_t stamp) override;
  size_t size() const override { return size_; }
  void Advance(Cursor& cursor) override;

  const std::string& name() const { return name_; }
  internal::StateKind kind() const { return kind_; }
  const internal::RowType& type() const { return arena_.type(); }
  const RowArena& arena() const { return arena_; }
  size_t changed_rows() const { return changed_.size(); }
  // About how large their encodings were before they changed.
  size_t former_bytes() const { return former_bytes_; }
  size_t memory_bytes() const { return arena_.bytes() + backing_.bytes() + timetable_bytes(); }
  // A Value is used by every record, if by any.
  bool may_spill() const { return kind_ != internal::StateKind::kValue; }
  size_t unspillable_bytes() const { return may_spill() ? timetable_bytes() : memory_bytes(); }
  // Expects up to kBatchSize records with these keys, or else the rows with just these keys.
  void ExpectRecords(std::span<const std::string_view> keys);
  void ExpectRows(std::span<const std::string_view> keys);

  // RowUndo explains these.
  void StartNoting(size_t limit) { undo_.set_limit(limit); }
  void KeepChanges() { undo_.Forget(arena_); }
  bool UndoChanges();

  // For rows that have stamps.
  const internal::Timing& timing() const { return timing_; }
  void set_timetable(Timetable* timetable) { timetable_ = timetable; }
  // kNever if there is no such row.
  int64_t StampOf(std::string_view key);
  void VisitStamps(absl::FunctionRef<void(std::string_view key, int64_t stamp)> visit);
  // It takes as long as a pass over the rows in memory.
  std::vector<std::string> KeysStartingWith(std::string_view prefix);

  // Encodes each changed row for `save`; an erased one has a null value. After an error the store
  // is fit only to be destroyed.
  using Save = absl::FunctionRef<absl::Status(std::string_view key, std::string_view value)>;
  absl::Status SaveChanges(Save save);
  // Takes a saved row, or with a null value its erasure, without counting it as a change.
  absl::Status Load(std::string_view key, std::string_view value);

  // The local cache, between calls of user code. RowBacking explains these.
  const RowBacking& backing() const { return backing_; }
  void Attach(RowSource& source, size_t rows);
  void Fill(size_t rows, size_t bytes = SIZE_MAX) { backing_.Fill(arena_, rows, bytes); }
  void StartSweep() { backing_.StartSweep(); }
  absl::StatusOr<bool> Sweep(size_t bytes, RecordQueue& batch) {
    absl::StatusOr<bool> complete = backing_.Sweep(arena_, bytes, batch);
    PackIfSparse();
    return complete;
  }
  void Evict(size_t bytes);

 private:
  size_t timetable_bytes() const { return timetable_ != nullptr ? timetable_->bytes() : 0; }
  RowId Lookup(std::string_view key, bool to_replace = false);
  // The live row for this key, which is made if need be.
  RowId Ensure(std::string_view key, bool to_load);
  void MarkChanged(RowId id, Row& row);
  void PackIfSparse();
  void ThrowIfCacheFailed() const;

  std::string name_;
  internal::StateKind kind_;
  internal::Timing timing_;
  RowArena arena_;
  RowBacking backing_;
  std::vector<RowId> changed_;
  size_t former_bytes_ = 0;
  size_t size_ = 0;
  RowUndo undo_;
  Timetable* timetable_ = nullptr;
  // The span of the window that was opened last, which the next records are likely to be in.
  std::string span_;
  std::vector<std::string> spanned_keys_;
};

// The state that a processor's members have declared.
std::vector<RowStore*> StoresOf(const Processor& processor);

}  // namespace piste::state
