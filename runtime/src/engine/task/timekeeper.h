#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "engine/replica/instance.h"
#include "engine/task/inputs.h"
#include "engine/task/partition_clock.h"
#include "state/timetable.h"

namespace piste::engine {

// Time for one instance that has timers, windows or a TTL: its clock, and which row is due next.
// The constructor, Advance, NextDue and Store may throw, if the local cache fails.
class Timekeeper {
 public:
  struct Due {
    state::RowStore& rows;
    const state::Agenda::Entry& entry;
  };

  static bool IsNeededBy(const Instance& instance);
  Timekeeper(const World& world, const Instance& instance, const Inputs& inputs);

  // Reads the wall clock, and runs the partition's clock on if the inputs are confirmed quiet.
  void Advance();
  // Before each call: its event time, which stamps what it changes in a table with a TTL.
  void BeginCall(int64_t event_time) {
    stamp_ = std::max(clock_.now(), std::min(event_time, wall_));
  }
  // Or a row that Flush writes could expire at once, which calls for another Flush.
  void BeginFlush() { stamp_ = std::max(stamp_, clock_.now()); }

  bool may_be_due() const {
    return std::ranges::any_of(timetables_, [&](const state::Timetable& timetable) {
      return timetable.earliest() <= NowFor(timetable);
    });
  }
  std::optional<Due> NextDue();
  // How long until something is to be done, if no record comes.
  Duration idle_for() const;
  // With --until-end: the time since the last record has been reckoned, and nothing is due.
  bool settled() const {
    return (asked_ever_ || !clock_.can_run_on()) && ends_.empty() && !may_be_due();
  }

  // For a replay: no row is due beyond these times, on the partition's clock and on the wall clock.
  void HoldAt(int64_t clock_ms, int64_t wall_ms) {
    clock_hold_ = clock_ms;
    wall_hold_ = wall_ms;
  }
  // The clock, and how far rows have fired.
  stored::Clock Store();

  PartitionClock& clock() { return clock_; }
  const PartitionClock& clock() const { return clock_; }
  const Inputs& inputs() const { return inputs_; }
  int64_t wall() const { return wall_; }

 private:
  static bool OnWallClock(const state::Timetable& timetable) {
    return timetable.rows().kind() == internal::StateKind::kWallTimers;
  }
  int64_t NowFor(const state::Timetable& timetable) const {
    return OnWallClock(timetable) ? std::min(wall_, wall_hold_)
                                  : std::min(clock_.now(), clock_hold_);
  }
  int64_t AskAt() const;
  void AskForEnds();
  void RunOnIfConfirmed();

  const World& world_;
  const Inputs& inputs_;
  PartitionClock clock_;
  int64_t wall_;
  int64_t clock_hold_ = INT64_MAX;
  int64_t wall_hold_ = INT64_MAX;
  int64_t stamp_ = 0;
  std::deque<state::Timetable> timetables_;

  // Having heard of no record proves nothing, as the broker or this process may have been away. So
  // the inputs' ends are measured, and the clock runs on to when they were asked for.
  std::vector<Reply<absl::StatusOr<Extent>>> ends_;
  int64_t asked_at_ = 0;
  int64_t may_ask_at_ = 0;
  bool asked_ever_ = false;
};

}  // namespace piste::engine
