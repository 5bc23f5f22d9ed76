#pragma once

#include <csignal>
#include <functional>
#include <thread>

namespace piste::service {

// While it lives, SIGTERM or SIGINT calls `on_signal`, on a thread of its own. A process has one of
// these at a time.
class StopSignals {
 public:
  explicit StopSignals(std::function<void()> on_signal);
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;
  ~StopSignals();

 private:
  struct sigaction former_term_ {};
  struct sigaction former_int_ {};
  std::jthread listener_;
};

}  // namespace piste::service
