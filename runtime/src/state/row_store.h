#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/status.h>

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <piste/internal/rows.h>

#include "state/pages.h"
#include "state/row_index.h"
#include "state/row_key.h"

namespace piste::state {

// How many records are looked at together, so that their cache misses overlap.
inline constexpr size_t kBatchSize = 32;

// The live objects of one Table or Value, and which of them have changed. Rows never move.
class RowStore final : public internal::Rows {
 public:
  RowStore(std::string_view name, internal::StateKind kind, const internal::RowType& type);
  RowStore(const RowStore&) = delete;
  RowStore& operator=(const RowStore&) = delete;
  ~RowStore() override;

  const void* Find(std::string_view key) const override;
  void* Mutable(std::string_view key) override;
  bool Erase(std::string_view key) override;
  size_t size() const override { return size_; }
  void Advance(Cursor& cursor) const override;

  const std::string& name() const { return name_; }
  internal::StateKind kind() const { return kind_; }
  const internal::RowType& type() const { return type_; }
  size_t changed_rows() const { return changed_.size(); }

  // Starts to fetch the rows of up to kBatchSize keys from memory.
  void Prefetch(std::span<const std::string_view> keys) const;

  // Encodes each changed row for `save`; an erased one has a null value. After an error the store
  // is fit only to be destroyed.
  using Save = absl::FunctionRef<absl::Status(std::string_view key, std::string_view value)>;
  absl::Status SaveChanges(Save save);

  // Takes a saved row, or with a null value its erasure, without counting it as a change.
  absl::Status Load(std::string_view key, std::string_view value);

 private:
  // It stands between the value and the key's bytes, so that a small row is one cache line. An
  // erased row stays until it is saved, as the user may point into it.
  struct Row {
    bool live : 1 = false;
    bool changed : 1 = false;
    bool saved : 1 = false;
    RowKey key;
  };
  struct Segment {
    Pages pages;
    size_t row_bytes;
  };

  Row& At(RowId id) const;
  void* ValueOf(Row& row) const { return reinterpret_cast<std::byte*>(&row) - type_.size; }
  void PrefetchRow(RowId id) const;
  void AddSegment();
  RowId Lookup(std::string_view key, uint32_t hash) const;
  // The live row for this key, which is made if need be.
  RowId Ensure(std::string_view key);
  RowId Add(std::string_view key, uint32_t hash);
  void Remove(RowId id);
  void MarkChanged(RowId id, Row& row);

  std::string name_;
  internal::StateKind kind_;
  const internal::RowType& type_;

  RowIndex index_;
  std::vector<Segment> segments_;  // Each holds twice the rows of the one before.
  RowId next_id_ = 0;
  size_t longest_key_ = 0;
  size_t key_bytes_ = 0;  // Of the rows that took new ids.
  std::vector<RowId> free_;
  std::vector<RowId> changed_;
  size_t size_ = 0;
};

// The state that a processor's members have declared.
std::vector<RowStore*> StoresOf(const Processor& processor);

}  // namespace piste::state
