// State that survives a crash. Declare it as members of a processor:
//
//   piste::Table<Balance> totals_{this, "totals"};
//
// The name identifies the state in the journal. Pointers and references into state hold until the
// current Process, Restore or Flush returns.
#pragma once

#include <absl/time/time.h>

#include <cstddef>
#include <iterator>
#include <string_view>
#include <utility>

#include <piste/codec.h>
#include <piste/internal/rows.h>
#include <piste/processor.h>

namespace piste {

// A table's rows expire so long after their last Mutable or Put, on the partition's clock.
struct Ttl {
  absl::Duration duration;
};

// A map from keys, which are any bytes up to 32 KiB, to live objects.
template <Encodable T>
class Table {
 public:
  class Iterator;

  Table(Processor* owner, std::string_view name)
      : rows_(internal::StateAccess::Declare(owner, name, internal::StateKind::kTable,
                                             internal::kRowType<T>)) {}
  Table(Processor* owner, std::string_view name, Ttl ttl)
      : rows_(internal::StateAccess::Declare(
            owner, name, internal::StateKind::kExpiringTable,
            internal::kRowType<internal::Stamped<T>>,
            {.delay_ms = internal::CheckedMillis(ttl.duration, 1, "a TTL")})) {}
  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;

  // Null if there is no such row.
  const T* Find(std::string_view key) const { return static_cast<const T*>(rows_->Find(key)); }
  // The row, made as T() if there is none. The next checkpoint saves it.
  T* Mutable(std::string_view key) { return static_cast<T*>(rows_->Mutable(key)); }
  void Put(std::string_view key, T value) { *Mutable(key) = std::move(value); }
  // Whether there was such a row.
  bool Erase(std::string_view key) { return rows_->Erase(key); }

  size_t size() const { return rows_->size(); }
  bool empty() const { return size() == 0; }

  // `for (const auto& [key, row] : table)`, in no fixed order. The loop may change and erase rows.
  // A row that it adds may or may not be visited.
  Iterator begin() const { return Iterator(rows_); }
  Iterator end() const { return Iterator(); }

 private:
  internal::Rows* rows_;
};

// A single object.
template <Encodable T>
class Value {
 public:
  Value(Processor* owner, std::string_view name)
      : rows_(internal::StateAccess::Declare(owner, name, internal::StateKind::kValue,
                                             internal::kRowType<T>)) {}
  Value(const Value&) = delete;
  Value& operator=(const Value&) = delete;

  // T() until it is first changed.
  const T& Get() const {
    const void* value = rows_->Find("");
    return value != nullptr ? *static_cast<const T*>(value) : unset_;
  }
  // The next checkpoint saves it.
  T* Mutable() { return static_cast<T*>(rows_->Mutable("")); }

 private:
  internal::Rows* rows_;
  const T unset_{};
};

template <Encodable T>
class Table<T>::Iterator {
 public:
  using iterator_category = std::input_iterator_tag;
  using value_type = std::pair<std::string_view, const T&>;
  using reference = value_type;
  using pointer = void;
  using difference_type = std::ptrdiff_t;

  Iterator() = default;
  explicit Iterator(internal::Rows* rows) : rows_(rows) { ++*this; }

  value_type operator*() const { return {cursor_.key, *static_cast<const T*>(cursor_.value)}; }
  Iterator& operator++() {
    rows_->Advance(cursor_);
    return *this;
  }
  void operator++(int) { ++*this; }
  bool operator==(const Iterator& other) const { return cursor_.value == other.cursor_.value; }

 private:
  internal::Rows* rows_ = nullptr;
  internal::Rows::Cursor cursor_;
};

}  // namespace piste
