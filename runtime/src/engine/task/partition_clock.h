#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "piste_journal.pb.h"

namespace piste::engine {

// A partition's time, in milliseconds. It never goes back, and never passes the wall clock.
class PartitionClock {
 public:
  // Before every time. The clock stands here until it has more than one record's word to go by.
  static constexpr int64_t kUnset = -1;

  explicit PartitionClock(const stored::Clock& stored);
  stored::Clock Store() const;

  // A record has been processed. It follows the median of the last few, so that one stray time
  // cannot move it.
  void Observe(int64_t event_time, int64_t wall) {
    recent_[seen_++ % kRecent] = event_time;
    OnRecord(wall);
    if (event_time > now_) now_ = std::max(now_, std::min(Median(), wall));
  }
  // A record with no time to go by has been passed.
  void OnRecord(int64_t wall) { quiet_since_ = std::max(quiet_since_, wall); }
  // No record had come by this time on the wall clock, since the last one.
  void RunOn(int64_t wall);

  int64_t now() const { return now_; }
  bool can_run_on() const { return seen_ > 0; }
  int64_t quiet_since() const { return quiet_since_; }
  // If all stays quiet: the time on the wall clock at which this one shows `time`.
  int64_t WallTimeOf(int64_t time) const { return quiet_since_ + time - Start(); }

 private:
  static constexpr size_t kRecent = 5;

  // The lower one, and kUnset for a single record.
  int64_t Median() const;
  int64_t Start() const { return now_ != kUnset ? now_ : std::min(recent_[0], quiet_since_); }

  int64_t now_ = kUnset;
  int64_t quiet_since_ = 0;
  std::array<int64_t, kRecent> recent_{};
  uint64_t seen_ = 0;
};

}  // namespace piste::engine
