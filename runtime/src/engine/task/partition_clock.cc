#include "engine/task/partition_clock.h"

namespace piste::engine {

PartitionClock::PartitionClock(const stored::Clock& stored)
    : quiet_since_(stored.quiet_since_ms()) {
  if (stored.has_now_ms()) now_ = stored.now_ms();
  for (const int64_t time : stored.recent_ms()) recent_[seen_++ % kRecent] = time;
}

stored::Clock PartitionClock::Store() const {
  stored::Clock stored;
  if (now_ != kUnset) stored.set_now_ms(now_);
  stored.set_quiet_since_ms(quiet_since_);
  for (uint64_t i = seen_ - std::min<uint64_t>(seen_, kRecent); i < seen_; ++i)
    stored.add_recent_ms(recent_[i % kRecent]);
  return stored;
}

void PartitionClock::RunOn(int64_t wall) {
  if (!can_run_on() || wall <= quiet_since_) return;
  now_ = std::max(now_, std::min(Start() + wall - quiet_since_, wall));
  quiet_since_ = wall;
}

int64_t PartitionClock::Median() const {
  const size_t count = std::min<uint64_t>(seen_, kRecent);
  if (count < 2) return kUnset;
  // The least time that at least half of them do not exceed.
  int64_t median = INT64_MAX;
  for (size_t i = 0; i < count; ++i) {
    size_t not_above = 0;
    for (size_t j = 0; j < count; ++j) not_above += recent_[j] <= recent_[i] ? 1 : 0;
    if (2 * not_above >= count) median = std::min(median, recent_[i]);
  }
  return median;
}

}  // namespace piste::engine
