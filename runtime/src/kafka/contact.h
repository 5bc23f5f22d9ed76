#pragma once

#include <algorithm>
#include <atomic>
#include <mutex>
#include <utility>

#include "engine/ports/ownership.h"

namespace piste::kafka {

// Tells when a reader may have lost touch with its topics. Meanwhile one may have been deleted and
// made again, and librdkafka would read on at the old offset. Any thread may call it.
class Contact {
 public:
  // Before any other call. Until then, no silence is too long.
  void set_longest_silence(engine::Duration silence) { longest_silence_ = silence; }

  // Fetching begins, after a time with nothing to fetch.
  void Begin(engine::Time now) {
    const std::lock_guard lock(mutex_);
    last_fetched_ = now;
  }

  void OnFetchResponse(engine::Time now) {
    const std::lock_guard lock(mutex_);
    const engine::Duration silence = now - std::exchange(last_fetched_, now);
    // On a slow link every fetch is late, and interrupting each would stall the input.
    if (silence > std::max(longest_silence_, 2 * recent_silence_)) Lose();
    recent_silence_ = std::max(silence, recent_silence_ * 7 / 8);
  }

  void Lose() { lost_ = true; }
  // Whether it has been lost since the last call.
  bool TakeLoss() { return lost_ && lost_.exchange(false); }

 private:
  engine::Duration longest_silence_ = engine::Duration::max();
  std::mutex mutex_;
  engine::Time last_fetched_;
  engine::Duration recent_silence_{};
  std::atomic<bool> lost_ = false;
};

}  // namespace piste::kafka
