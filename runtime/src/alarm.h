#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>

namespace piste {

// Lets one thread sleep until there is news. News that comes first is not lost.
class Alarm {
 public:
  void Ring() {
    const std::lock_guard lock(mutex_);
    has_news_ = true;
    rung_.notify_one();
  }

  void Sleep(std::chrono::steady_clock::time_point until) {
    std::unique_lock lock(mutex_);
    rung_.wait_until(lock, until, [&] { return has_news_; });
    has_news_ = false;
  }

 private:
  std::mutex mutex_;
  std::condition_variable rung_;
  bool has_news_ = false;
};

}  // namespace piste
