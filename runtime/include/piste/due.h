#pragma once

#include <absl/time/time.h>

#include <string_view>

namespace piste {

// A timer that has fired, or a window that has closed. Its key is the context's. It is gone from
// the state, and comes back if Process fails.
template <class T>
struct Due {
  T value;
  // That of the Timers or the Windows.
  std::string_view name;
  // A window holds the times from `start` to just before `end`. For a timer, both are its time.
  absl::Time start;
  absl::Time end;
  // The window holds only records that came after it had closed.
  bool late = false;
};

}  // namespace piste
