#include "engine/views/view_rows.h"

#include <mutex>
#include <stdexcept>
#include <tuple>
#include <utility>

#include <piste/internal/record.h>

namespace piste::engine {
namespace {

// A shared_ptr's counts, and what an allocator rounds up.
constexpr size_t kBytesAroundValue = 24;

// Older versions of Abseil have a type of their own.
absl::string_view AsKey(std::string_view key) { return {key.data(), key.size()}; }

bool Supersedes(const ViewRows::Row& next, const ViewRows::Row& last) {
  return next.partition == last.partition ||
         std::tie(next.timestamp_ms, next.partition) > std::tie(last.timestamp_ms, last.partition);
}

}  // namespace

void ViewRows::Apply(std::span<Update> updates) {
  for (const Update& update : updates) rows_.prefetch(AsKey(update.key));
  const std::lock_guard lock(mutex_);
  for (Update& update : updates) Replace(update);
}

void ViewRows::Replace(Update& update) {
  const auto [entry, added] = rows_.try_emplace(AsKey(update.key));
  Row& row = entry->second;
  if (added) key_bytes_ += internal::HeapBytes(entry->first, 0);
  if (!added && !Supersedes(update.row, row)) return;

  gauge_.Forget(row.weight);
  if (row.kind != Row::kErased) --size_;
  std::swap(row, update.row);
  if (row.kind != Row::kErased) ++size_;
  if (row.kind == Row::kValue)
    gauge_.Weigh(type_, row.value.get(), update.encoded_bytes, row.weight);

  if (row.kind == Row::kErased && !keeps_erased_) {
    key_bytes_ -= internal::HeapBytes(entry->first, 0);
    rows_.erase(entry);
  }
}

void ViewRows::FinishLoading() {
  if (!std::exchange(keeps_erased_, false) || size_ == rows_.size()) return;
  const std::lock_guard lock(mutex_);
  absl::erase_if(rows_, [&](const auto& entry) {
    const bool erased = entry.second.kind == Row::kErased;
    if (erased) key_bytes_ -= internal::HeapBytes(entry.first, 0);
    return erased;
  });
  rows_.rehash(0);
}

size_t ViewRows::bytes() const {
  return rows_.capacity() * (sizeof(decltype(rows_)::value_type) + 1) + key_bytes_ +
         size_ * (type_.size + kBytesAroundValue) + gauge_.bytes();
}

const void* ViewRows::Find(std::string_view key) const {
  const Row* row = Lookup(key);
  return row != nullptr ? row->value.get() : nullptr;
}

std::shared_ptr<const void> ViewRows::Pin(std::string_view key) const {
  const std::shared_lock lock(mutex_);
  const Row* row = Lookup(key);
  return row != nullptr ? row->value : nullptr;
}

size_t ViewRows::size() const {
  const std::shared_lock lock(mutex_);
  return size_;
}

const ViewRows::Row* ViewRows::Lookup(std::string_view key) const {
  if (internal::IsNull(key)) return nullptr;
  const auto entry = rows_.find(AsKey(key));
  if (entry == rows_.end()) return nullptr;
  const Row& row = entry->second;
  if (row.kind == Row::kUnreadable) [[unlikely]]
    throw std::runtime_error(*static_cast<const std::string*>(row.value.get()));
  return &row;
}

}  // namespace piste::engine
