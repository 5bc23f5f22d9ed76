#pragma once

#include <array>
#include <chrono>
#include <cstddef>

namespace piste::internal {

enum class Phase { kDecode, kHandle, kEncode, kPublish };

// Shares out the time of one sampled record among its phases.
class Stopwatch {
 public:
  using Clock = std::chrono::steady_clock::time_point (*)();
  struct Total {
    std::chrono::steady_clock::duration time{};
    int laps = 0;
  };

  Stopwatch(Clock clock, Phase first) : clock_(clock), phase_(first), since_(clock()) {}

  [[gnu::noinline]] void Enter(Phase next) {
    const auto now = clock_();
    Total& total = totals_[static_cast<size_t>(phase_)];
    total.time += now - since_;
    ++total.laps;
    phase_ = next;
    since_ = now;
  }
  void Stop() { Enter(phase_); }

  const Total& total(Phase phase) const { return totals_[static_cast<size_t>(phase)]; }

 private:
  Clock clock_;
  Phase phase_;
  std::chrono::steady_clock::time_point since_;
  std::array<Total, 4> totals_{};
};

}  // namespace piste::internal
