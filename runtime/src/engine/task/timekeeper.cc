#include "engine/task/timekeeper.h"

#include <algorithm>

namespace piste::engine {
namespace {

// In milliseconds.
constexpr int64_t kAskEvery = 1000;
constexpr int64_t kAskAgainAfter = 50;
// On average, when timers are dense.
constexpr int64_t kLeastBetweenAsks = 20;
constexpr int64_t kLongestIdle = 3'600'000;

bool IsTimed(const state::JournaledRows& member) { return member.rows().type().stamp != nullptr; }

}  // namespace

bool Timekeeper::IsNeededBy(const Instance& instance) {
  return std::ranges::any_of(instance.state->members(), IsTimed);
}

Timekeeper::Timekeeper(const World& world, const Instance& instance, const Inputs& inputs)
    : world_(world), inputs_(inputs), clock_(instance.position.clock()), wall_(world.wall_clock()) {
  // For Restore, which has no event time.
  stamp_ = clock_.now() != PartitionClock::kUnset ? clock_.now() : wall_;
  for (const state::JournaledRows& member : instance.state->members()) {
    if (IsTimed(member)) timetables_.emplace_back(member.rows(), stamp_);
  }
}

void Timekeeper::Advance() {
  wall_ = world_.wall_clock();
  // What is due fires first, so that the order does not depend on when a reply comes.
  if (!ends_.empty() && !may_be_due()) RunOnIfConfirmed();
  if (wall_ >= AskAt()) AskForEnds();
  for (state::Timetable& timetable : timetables_) timetable.Weed();
}

std::optional<Timekeeper::Due> Timekeeper::NextDue() {
  std::optional<Due> first;
  for (state::Timetable& timetable : timetables_) {
    const state::Agenda::Entry* entry = timetable.NextDue(NowFor(timetable));
    if (entry != nullptr && (!first || entry->time < first->entry.time))
      first.emplace(timetable.rows(), *entry);
  }
  return first;
}

stored::Clock Timekeeper::Store() {
  stored::Clock stored = clock_.Store();
  if (wall_ > clock_.quiet_since() && std::ranges::any_of(timetables_, OnWallClock))
    stored.set_wall_ms(wall_);
  if (const std::optional<Due> due = may_be_due() ? NextDue() : std::nullopt) {
    stored.mutable_overdue()->set_time_ms(due->entry.time);
    stored.mutable_overdue()->set_state(due->rows.name());
    stored.mutable_overdue()->set_key(due->entry.key);
  }
  return stored;
}

Duration Timekeeper::idle_for() const {
  int64_t next = std::min(AskAt(), wall_ + kLongestIdle);
  for (const state::Timetable& timetable : timetables_) {
    if (OnWallClock(timetable) && timetable.earliest() <= wall_hold_)
      next = std::min(next, timetable.earliest());
  }
  if (may_be_due() ||
      (!ends_.empty() && std::ranges::all_of(ends_, &Reply<absl::StatusOr<Extent>>::ready)))
    next = wall_;
  return std::chrono::milliseconds(next - wall_);
}

int64_t Timekeeper::AskAt() const {
  const bool held = wall_hold_ != INT64_MAX;
  if (held || !ends_.empty() || !clock_.can_run_on() || !inputs_.at_end()) return internal::kNever;
  if (!asked_ever_) return 0;
  if (world_.plan.policy.exact_clocks) return std::max(clock_.quiet_since(), asked_at_) + 1;
  // On the second, so that many partitions share a request.
  int64_t at = (clock_.quiet_since() / kAskEvery + 1) * kAskEvery;
  for (const state::Timetable& timetable : timetables_) {
    if (!OnWallClock(timetable)) at = std::min(at, clock_.WallTimeOf(timetable.earliest()));
  }
  return std::max({at, clock_.quiet_since() + 1, may_ask_at_});
}

void Timekeeper::AskForEnds() {
  for (const Inputs::Input& input : inputs_)
    ends_.push_back(world_.log.Measure(input.feed.partition()));
  asked_at_ = wall_;
  asked_ever_ = true;
  may_ask_at_ = std::max(may_ask_at_, wall_ - kAskEvery) + kLeastBetweenAsks;
}

void Timekeeper::RunOnIfConfirmed() {
  if (!std::ranges::all_of(ends_, &Reply<absl::StatusOr<Extent>>::ready)) return;
  bool quiet = true;
  auto end = ends_.begin();
  for (const Inputs::Input& input : inputs_) {
    const absl::StatusOr<Extent> extent = (end++)->Take();
    quiet &= extent.ok() && extent->end <= input.feed.position().next_offset();
  }
  ends_.clear();
  if (quiet) {
    clock_.RunOn(asked_at_);
  } else {
    may_ask_at_ = std::max(may_ask_at_, wall_ + kAskAgainAfter);
  }
}

}  // namespace piste::engine
