#pragma once

#include <condition_variable>
#include <mutex>

#include "engine/ownership.h"

namespace piste::group {

// Wakes one thread. A ring is kept until that thread next waits.
class Bell {
 public:
  void Ring() {
    const std::lock_guard lock(mutex_);
    rung_ = true;
    changed_.notify_one();
  }

  void WaitUntil(engine::Time time) {
    std::unique_lock lock(mutex_);
    changed_.wait_until(lock, time, [&] { return rung_; });
    rung_ = false;
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  bool rung_ = false;
};

}  // namespace piste::group
