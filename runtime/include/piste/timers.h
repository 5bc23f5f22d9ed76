// Timers that survive a crash. Each fires once, as a Process call with a Due<T>:
//
//   piste::Timers<Order> unpaid_{this, "unpaid"};
//   unpaid_.Set(context.key(), context.event_time() + absl::Minutes(30), order);
#pragma once

#include <absl/time/time.h>

#include <cstddef>
#include <optional>
#include <string_view>
#include <utility>

#include <piste/internal/due_rows.h>

namespace piste {

enum Clock {
  kPartitionClock,  // It follows the records' event times.
  kWallClock,
};

// At most one timer for each key, which is any bytes up to 32 KiB.
template <Encodable T>
class Timers final : internal::DueRows<T> {
 public:
  template <class P>
  Timers(P* owner, std::string_view name, Clock clock = kPartitionClock)
      : internal::DueRows<T>(
            owner, name,
            clock == kWallClock ? internal::StateKind::kWallTimers : internal::StateKind::kTimers,
            0) {}

  // Replaces any timer that the key has. One that is already due fires before the next record.
  void Set(std::string_view key, absl::Time when, T value = T()) {
    internal::Stamped<T>& row = this->MutableRow(key);
    row.value = std::move(value);
    this->rows_->Stamp(key, &row, internal::ToMillis(when));
  }
  // Whether there was such a timer.
  bool Cancel(std::string_view key) { return this->rows_->Erase(key); }

  std::optional<absl::Time> When(std::string_view key) const {
    const internal::Stamped<T>* row = this->FindRow(key);
    return row != nullptr ? std::optional(absl::FromUnixMillis(row->stamp)) : std::nullopt;
  }
  size_t size() const { return this->rows_->size(); }

 private:
  Due<T> Take(std::string_view key) override {
    internal::Stamped<T>& row = this->MutableRow(key);
    const absl::Time when = absl::FromUnixMillis(row.stamp);
    Due<T> due{.value = std::move(row.value), .start = when, .end = when};
    this->rows_->Erase(key);
    return due;
  }
};

}  // namespace piste
