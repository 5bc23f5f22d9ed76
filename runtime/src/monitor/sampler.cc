#include "monitor/sampler.h"

#include <algorithm>
#include <utility>

namespace piste::monitor {
namespace {

using internal::Phase;
using std::chrono::steady_clock;

constexpr std::chrono::milliseconds kSampleEvery(4);
constexpr std::chrono::milliseconds kLull(100);
constexpr uint64_t kLongestStride = 1 << 16;
constexpr int kCalibrations = 64;

constexpr std::pair<Phase, Observation::Kind> kPhases[] = {
    {Phase::kDecode, Observation::kDecode},
    {Phase::kHandle, Observation::kHandle},
    {Phase::kEncode, Observation::kEncode},
    {Phase::kPublish, Observation::kPublish}};

engine::Time Now() { return steady_clock::now(); }

}  // namespace

Sampler::Sampler(engine::Counters& counters) : counters_(counters) {
  for (int i = 0; i < kCalibrations; ++i) {
    internal::Stopwatch idle(Now);
    idle.Enter(Phase::kHandle);
    idle.Enter(Phase::kIdle);
    lap_cost_ = std::min(lap_cost_, idle.total(Phase::kHandle).time);
  }
  counters_.timed_record = 0;
}

internal::Stopwatch Sampler::Start() {
  const engine::Time now = Now();
  const bool soon = now - std::exchange(sampled_at_, now) < kSampleEvery;
  stride_ = std::clamp<uint64_t>(soon ? stride_ * 2 : stride_ / 2, 1, kLongestStride);
  weight_ =
      std::max<uint64_t>(1, counters_.records - std::exchange(records_before_, counters_.records));
  counters_.timed_record = counters_.records + 1 + random_() % (2 * stride_ - 1);
  return internal::Stopwatch(Now);
}

void Sampler::Report(const internal::Stopwatch& stopwatch, Observation about,
                     absl::FunctionRef<void(const Observation&)> observe) const {
  about.count = weight_;
  for (const auto& [phase, kind] : kPhases) {
    const auto& [time, laps] = stopwatch.total(phase);
    if (laps == 0) continue;
    about.kind = kind;
    about.time = absl::FromChrono(std::max(time - laps * lap_cost_, engine::Duration::zero()));
    observe(about);
  }
}

void Sampler::NoticeLull(engine::Time now) {
  if (now - sampled_at_ < kLull) return;
  stride_ = 1;
  // The records of the flood are not like the next one.
  counters_.timed_record = records_before_ = counters_.records;
}

}  // namespace piste::monitor
