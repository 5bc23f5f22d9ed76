#include "state/row_store.h"

#include <array>
#include <memory>
#include <stdexcept>
#include <utility>

#include <piste/internal/fixed_windows.h>
#include <piste/internal/record.h>
#include <piste/processor.h>

#include "errors.h"

namespace piste::state {
namespace {

constexpr size_t kSaveLookahead = 16;

}  // namespace

RowStore::RowStore(std::string_view name, internal::StateKind kind, const internal::RowType& type,
                   internal::Timing timing)
    : name_(name), kind_(kind), timing_(timing), arena_(type) {}

void RowStore::TakeRows(RowStore& other) {
  arena_ = std::move(other.arena_);
  backing_ = std::exchange(other.backing_, {});
  size_ = std::exchange(other.size_, 0);
}

const void* RowStore::Find(std::string_view key) {
  const RowId id = Lookup(key);
  if (id == kNoRow || !arena_.At(id).live) return nullptr;
  Row& row = arena_.At(id);
  row.used = true;
  return arena_.ValueOf(row);
}

void* RowStore::Mutable(std::string_view key) {
  const RowId id = Ensure(key, false);
  Row& row = arena_.At(id);
  MarkChanged(id, row);
  void* value = arena_.ValueOf(row);
  if (kind_ == internal::StateKind::kExpiringTable && timetable_ != nullptr) {
    // A record that is out of order must not shorten the row's life.
    const int64_t stamp = *type().stamp(value);
    if (stamp == internal::kNever || stamp < timetable_->now())
      Stamp(key, value, timetable_->now());
  }
  return value;
}

bool RowStore::Erase(std::string_view key) {
  const RowId id = Lookup(key);
  if (id == kNoRow || !arena_.At(id).live) return false;
  undo_.BeforeChange(arena_, id);
  MarkChanged(id, arena_.At(id));
  arena_.At(id).live = false;
  --size_;
  return true;
}

void RowStore::Stamp(std::string_view key, void* row, int64_t stamp) {
  if (stamp >= std::exchange(*type().stamp(row), stamp) || timetable_ == nullptr) return;
  timetable_->OnEarlier(key, stamp);
  if (kind_ == internal::StateKind::kWindows)
    span_ = key.substr(key.size() - internal::Span::kBytes);
}

bool RowStore::UndoChanges() {
  const bool undone = undo_.Apply(arena_, size_, changed_);
  if (changed_.empty()) former_bytes_ = 0;
  return undone;
}

int64_t RowStore::StampOf(std::string_view key) {
  const RowId id = Lookup(key);
  return id != kNoRow && arena_.At(id).live ? *type().stamp(arena_.ValueOf(arena_.At(id)))
                                            : internal::kNever;
}

void RowStore::VisitStamps(absl::FunctionRef<void(std::string_view key, int64_t stamp)> visit) {
  for (RowId id = 0; id < arena_.end(); ++id) {
    if (Row& row = arena_.At(id); row.live)
      visit(row.key.view(), *type().stamp(arena_.ValueOf(row)));
  }
  backing_.ScanAbsent(arena_, "", [&](std::string_view key, std::string_view value) {
    if (value.size() >= sizeof(int64_t)) visit(key, internal::TakeLastNumber(value));
    return true;
  });
  ThrowIfCacheFailed();
}

std::vector<std::string> RowStore::KeysStartingWith(std::string_view prefix) {
  std::vector<std::string> keys;
  const auto take = [&](std::string_view key, std::string_view /*value*/ = {}) {
    if (key.starts_with(prefix)) keys.emplace_back(key);
    return key.starts_with(prefix);
  };
  for (RowId id = 0; id < arena_.end(); ++id) {
    if (const Row& row = arena_.At(id); row.live) take(row.key.view());
  }
  backing_.ScanAbsent(arena_, prefix, take);
  ThrowIfCacheFailed();
  return keys;
}

void RowStore::ExpectRecords(std::span<const std::string_view> keys) {
  if (span_.empty()) return ExpectRows(keys);
  spanned_keys_.resize(kBatchSize);
  std::array<std::string_view, kBatchSize> rows;
  for (size_t i = 0; i < keys.size(); ++i) rows[i] = spanned_keys_[i].assign(keys[i]).append(span_);
  ExpectRows(std::span(rows).first(keys.size()));
}

void RowStore::ExpectRows(std::span<const std::string_view> keys) {
  arena_.Prefetch(keys);
  if (backing_.partial()) backing_.Expect(arena_, keys);
}

void RowStore::Advance(Cursor& cursor) {
  if (backing_.partial()) {
    Fill(SIZE_MAX);
    ThrowIfCacheFailed();
  }
  while (cursor.next < arena_.end()) {
    Row& row = arena_.At(static_cast<RowId>(cursor.next++));
    if (!row.live) continue;
    cursor.key = row.key.view();
    cursor.value = arena_.ValueOf(row);
    return;
  }
  cursor.value = nullptr;
}

absl::Status RowStore::SaveChanges(Save save) {
  std::string encoded;
  for (size_t i = 0; i < changed_.size(); ++i) {
    if (i + kSaveLookahead < changed_.size()) arena_.PrefetchRow(changed_[i + kSaveLookahead]);
    Row& row = arena_.At(changed_[i]);
    if (row.live) {
      encoded.clear();
      PISTE_RETURN_IF_ERROR(type().encode(arena_.ValueOf(row), &encoded));
      PISTE_RETURN_IF_ERROR(save(row.key.view(), encoded));
      arena_.Weigh(row, encoded.size());
    } else if (row.saved) {
      PISTE_RETURN_IF_ERROR(save(row.key.view(), {}));
    }
    row.saved = row.live;
    row.changed = false;
    backing_.OnSaved(arena_, changed_[i]);
  }
  changed_.clear();
  former_bytes_ = 0;
  PackIfSparse();
  return absl::OkStatus();
}

absl::Status RowStore::Load(std::string_view key, std::string_view value) {
  if (IsNull(value)) {
    const RowId id = Lookup(key, true);
    if (id == kNoRow || !arena_.At(id).live) return absl::OkStatus();
    arena_.At(id).live = arena_.At(id).saved = false;
    --size_;
    backing_.OnSaved(arena_, id);
    PackIfSparse();
    return absl::OkStatus();
  }
  const RowId id = Ensure(key, true);
  Row& row = arena_.At(id);
  if (row.saved) type().reset(arena_.ValueOf(row));
  row.saved = row.used = true;
  backing_.OnSaved(arena_, id);
  PISTE_RETURN_IF_ERROR(type().decode(value, arena_.ValueOf(row)));
  arena_.Weigh(row, value.size());
  if (!type().keeps_all_it_reads) backing_.KeepIfAltered(arena_, id, value);
  return absl::OkStatus();
}

void RowStore::Attach(RowSource& source, size_t rows) {
  backing_.Attach(source, name_ + '\0', rows);
  size_ = rows;
}

void RowStore::Evict(size_t bytes) {
  if (!may_spill()) return;
  backing_.Evict(arena_, bytes);
  PackIfSparse();
}

inline RowId RowStore::Lookup(std::string_view key, bool to_replace) {
  const RowId id = arena_.Find(key);
  if (id != kNoRow || !backing_.partial()) [[likely]]
    return id;
  const RowId fetched = backing_.Fetch(arena_, key, to_replace);
  ThrowIfCacheFailed();
  return fetched;
}

inline RowId RowStore::Ensure(std::string_view key, bool to_load) {
  const RowId found = Lookup(key, to_load);
  const RowId id = found != kNoRow ? found : arena_.Add(key);
  if (!to_load) undo_.BeforeChange(arena_, id);
  Row& row = arena_.At(id);
  if (row.live) return id;
  if (found != kNoRow) type().reset(arena_.ValueOf(row));
  row.live = true;
  ++size_;
  return id;
}

inline void RowStore::MarkChanged(RowId id, Row& row) {
  if (row.changed) return;
  changed_.push_back(id);
  row.changed = row.used = true;
  if (row.weight != 0) former_bytes_ += arena_.EncodedBytesOf(row);
}

void RowStore::PackIfSparse() {
  if (!changed_.empty() || !arena_.sparse()) return;
  arena_.Pack([&](RowId from, RowId to) { backing_.OnMoved(arena_, from, to); });
}

void RowStore::ThrowIfCacheFailed() const {
  if (!backing_.failure().ok()) throw std::runtime_error("the local cache has failed");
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
                           const RowType& type, Timing timing) {
  return owner->state_.emplace_back(std::make_unique<state::RowStore>(name, kind, type, timing))
      .get();
}

std::span<const std::unique_ptr<Rows>> StateAccess::Declared(const Processor& owner) {
  return owner.state_;
}

}  // namespace piste::internal
