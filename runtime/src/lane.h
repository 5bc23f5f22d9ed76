#pragma once

#include <absl/functional/any_invocable.h>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <stop_token>
#include <thread>
#include <utility>

namespace piste {

// A thread for blocking calls, which it makes in order. Its destructor waits for the current one,
// and drops the rest.
class Lane {
 public:
  using Errand = absl::AnyInvocable<void()>;

  void Post(Errand errand) {
    const std::lock_guard lock(mutex_);
    errands_.push_back(std::move(errand));
    posted_.notify_one();
  }

 private:
  void Run(const std::stop_token& stop) {
    while (Errand errand = Next(stop)) errand();
  }

  Errand Next(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    posted_.wait(lock, stop, [&] { return !errands_.empty(); });
    if (stop.stop_requested()) return nullptr;
    Errand errand = std::move(errands_.front());
    errands_.pop_front();
    return errand;
  }

  std::mutex mutex_;
  std::condition_variable_any posted_;
  std::deque<Errand> errands_;
  std::jthread thread_{[this](const std::stop_token& stop) { Run(stop); }};
};

// Requests that gather while their lane is busy, to be served together.
template <class Request>
class Gathering {
 public:
  void Add(Request request) {
    const std::lock_guard lock(mutex_);
    requests_.push_back(std::move(request));
  }

  std::deque<Request> TakeAll() {
    const std::lock_guard lock(mutex_);
    return std::exchange(requests_, {});
  }

 private:
  std::mutex mutex_;
  std::deque<Request> requests_;
};

}  // namespace piste
