// Aggregates over spans of event time. Each window closes once, as a Process call with a Due<T>:
//
//   piste::Windows<int64_t> counts_{this, "counts", piste::Tumbling(absl::Minutes(1))};
//   counts_.Update(context, [](int64_t& count) { ++count; });
#pragma once

#include <absl/time/time.h>

#include <cstdint>
#include <functional>
#include <string_view>
#include <utility>
#include <variant>

#include <piste/context.h>
#include <piste/internal/fixed_windows.h>
#include <piste/internal/session_windows.h>

namespace piste {

// Durations are whole milliseconds, up to 100 years.
struct WindowOptions {
  // How long after its end, on the partition's clock, a window still takes records.
  absl::Duration grace;
  // By default a record that comes after that opens a further window, whose Due is marked late.
  bool drop_late = false;
};

// Windows of `size`, one beginning at every multiple of `hop` since 1970. A time may lie in at most
// 10,000 of them.
struct Hopping {
  absl::Duration size;
  absl::Duration hop;
};

inline Hopping Tumbling(absl::Duration size) { return {size, size}; }

// A key's records share a window as long as they are less than `gap` apart. It ends `gap` after the
// last of them.
struct Sessions {
  absl::Duration gap;
};

template <Encodable T>
class Windows {
 public:
  // Adds a later session to an earlier one, when a record has bridged the gap between them.
  using Merge = std::function<void(T& earlier, const T& later)>;

  template <class P>
  Windows(P* owner, std::string_view name, Hopping shape, WindowOptions options = {})
      : windows_(std::in_place_type<Fixed>, owner, name, internal::Hops(shape.size, shape.hop),
                 LatenessOf(options)) {}

  template <class P>
  Windows(P* owner, std::string_view name, Sessions shape, Merge merge, WindowOptions options = {})
      : windows_(std::in_place_type<Session>, owner, name,
                 internal::CheckedMillis(shape.gap, 1, "a session's gap"), std::move(merge),
                 LatenessOf(options)) {}

  // Calls `change(T&)` for each window of the record's key that its event time lies in. A new
  // window begins as T().
  template <class Change>
  void Update(Context& context, Change change) {
    Update(context, context.key(), change);
  }
  template <class Change>
  void Update(Context& context, std::string_view key, Change change) {
    const auto update = [&](auto& windows) {
      return windows.Update(key, {context.event_ms_, context.closed_ms_, context.clock_ms_},
                            change);
    };
    context.late_ |= std::visit(update, windows_);
  }

 private:
  using Fixed = internal::FixedWindows<T>;
  using Session = internal::SessionWindows<T>;

  static internal::Lateness LatenessOf(const WindowOptions& options) {
    return {internal::CheckedMillis(options.grace, 0, "a grace period"), options.drop_late};
  }

  std::variant<Fixed, Session> windows_;
};

}  // namespace piste
