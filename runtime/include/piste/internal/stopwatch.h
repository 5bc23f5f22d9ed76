#pragma once

#include <array>
#include <chrono>
#include <cstddef>

namespace piste::internal {

enum class Phase { kDecode, kHandle, kEncode, kPublish, kIdle };

// Shares out the time of one sampled record among its phases.
class Stopwatch {
 public:
  using Clock = std::chrono::steady_clock::time_point (*)();
  struct Total {
    std::chrono::steady_clock::duration time{};
    int laps = 0;
  };

  explicit Stopwatch(Clock clock) : clock_(clock) {}

  [[gnu::noinline]] void Enter(Phase next) {
    const auto now = clock_();
    Total& total = totals_[static_cast<size_t>(phase_)];
    total.time += now - since_;
    ++total.laps;
    phase_ = next;
    since_ = now;
  }

  const Total& total(Phase phase) const { return totals_[static_cast<size_t>(phase)]; }

 private:
  Clock clock_;
  Phase phase_ = Phase::kIdle;
  std::chrono::steady_clock::time_point since_;
  std::array<Total, static_cast<size_t>(Phase::kIdle) + 1> totals_{};
};

}  // namespace piste::internal
