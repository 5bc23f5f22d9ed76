// What feature_job and its judge must agree on.
#pragma once

#include <cstdint>

namespace bench {

inline constexpr int64_t kTimerDelayMs = int64_t{24} * 3600 * 1000;

// One payment in a hundred, but never an account's first, so that every row exists.
inline bool IsRefused(int64_t cents, bool opens_account) {
  return cents % 100 == 0 && !opens_account;
}

}  // namespace bench
