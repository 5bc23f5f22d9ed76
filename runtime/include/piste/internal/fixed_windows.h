#pragma once

#include <absl/time/time.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include <piste/internal/due_rows.h>

namespace piste::internal {

// The span of a window, as it follows the key in the window's row key.
struct Span {
  static constexpr size_t kBytes = 16;

  int64_t start;
  int64_t end;
  bool late;

  void AppendTo(std::string& bytes) const;
  static Span TakeLast(std::string_view& bytes);

  template <class T>
  Due<T> With(T value) const {
    return {std::move(value), {}, absl::FromUnixMillis(start), absl::FromUnixMillis(end), late};
  }
};

struct Lateness {
  int64_t grace_ms;
  bool drop;
};

// When a call is made.
struct Moment {
  int64_t event;
  int64_t closed;  // The windows that are due by then have closed.
  int64_t clock;
};

struct Hops {
  // Throws if they do not make windows.
  Hops(absl::Duration size, absl::Duration hop);

  int64_t size_ms;
  int64_t hop_ms;
};

// A row for each window. It is stamped with its end, or if it is late, with when it was opened.
template <class T>
class FixedWindows final : DueRows<T> {
 public:
  template <class P>
  FixedWindows(P* owner, std::string_view name, Hops hops, Lateness lateness)
      : DueRows<T>(owner, name, StateKind::kWindows, lateness.grace_ms),
        hops_(hops),
        lateness_(lateness) {}

  // Gives whether the time was late for any window.
  template <class Change>
  bool Update(std::string_view key, Moment moment, Change& change) {
    const auto [time, closed, clock] = moment;
    bool late = false;
    for (int64_t start = time - time % hops_.hop_ms; start + hops_.size_ms > time;
         start -= hops_.hop_ms) {
      const int64_t end = start + hops_.size_ms;
      late = end + lateness_.grace_ms <= closed;
      if (late && lateness_.drop) break;
      row_key_.assign(key);
      Span{start, end, late}.AppendTo(row_key_);
      Stamped<T>& row = this->MutableRow(row_key_);
      if (row.stamp == kNever) this->rows_->Stamp(row_key_, &row, late ? clock : end);
      change(row.value);
    }
    return late;
  }

 private:
  std::string_view KeyOf(std::string_view row_key) const override {
    return row_key.substr(0, row_key.size() - Span::kBytes);
  }

  Due<T> Take(std::string_view row_key) override {
    T value = std::move(this->MutableRow(row_key).value);
    this->rows_->Erase(row_key);
    return Span::TakeLast(row_key).With(std::move(value));
  }

  Hops hops_;
  Lateness lateness_;
  std::string row_key_;
};

}  // namespace piste::internal
