#pragma once

#include <absl/functional/function_ref.h>

#include <random>

#include <piste/observation.h>

#include "engine/world.h"

namespace piste::monitor {

// Picks the records of one worker that are timed: all of them while they are few or slow, and
// otherwise a few hundred a second, at random.
class Sampler {
 public:
  explicit Sampler(engine::Counters& counters);

  internal::Stopwatch Start();
  // Shows each phase that the record went through. `about` names its partition.
  void Report(const internal::Stopwatch& stopwatch, Observation about,
              absl::FunctionRef<void(const Observation&)> observe) const;
  // After a flood, a trickle would take long to reach the next record that was picked.
  void NoticeLull(engine::Time now);

 private:
  engine::Counters& counters_;
  // What reading the clock adds to each lap.
  engine::Duration lap_cost_ = engine::Duration::max();
  std::minstd_rand random_;
  uint64_t stride_ = 1;
  engine::Time sampled_at_;
  uint64_t records_before_ = 0;
  // How many records the last sample stands for.
  uint64_t weight_ = 1;
};

}  // namespace piste::monitor
