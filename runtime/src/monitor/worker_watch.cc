#include "monitor/worker_watch.h"

#include <algorithm>
#include <utility>

#include "errors.h"

namespace piste::monitor {
namespace {

using engine::Slot;
using std::chrono::steady_clock;
using Stage = Slot::Stage;

constexpr int32_t kNoSlot = Outpost::Turn::kNoSlot;
// So long a look-up waits for a checkpoint that would have come anyway.
constexpr std::chrono::milliseconds kLookUpPatience(250);

Condition ConditionOf(const Slot& slot, Time now) {
  if (!slot.stop_cause().ok()) return Condition::kStopped;
  if (slot.active() && !slot.awaited_error(now).ok()) return Condition::kRetrying;
  if (slot.stage() == Stage::kRunning) return Condition::kRunning;
  if (slot.stage() == Stage::kRestoring || slot.stage() == Stage::kRestored)
    return Condition::kRestoring;
  if (slot.wanted()) return Condition::kTaking;
  if (slot.duty() == engine::Duty::kNone) return Condition::kElsewhere;
  return slot.replica() != nullptr && slot.replica()->warm() ? Condition::kStandby
                                                             : Condition::kWarming;
}

void Measure(const Slot& slot, PartitionStatus& status) {
  const engine::Replica* replica = slot.replica();
  status.has_copy = replica != nullptr;
  status.rows = status.has_copy ? replica->state().rows() : 0;
  status.memory_bytes = status.has_copy ? replica->state().memory_bytes() : 0;
  status.share_restored = !status.has_copy ? 0 : replica->warm() ? 1 : replica->share_read();

  const engine::Task* task = slot.task();
  status.at_end = task != nullptr && task->inputs().at_end() && !task->awaits_calls();
  status.calling_since = task != nullptr ? task->calling_since() : Time::max();
  // A partition that has stopped falls behind from where it was.
  if (task != nullptr) status.offsets = task->inputs().offsets();
  if (!status.owned()) status.offsets.clear();
}

Observation About(const Slot& slot, Observation::Kind kind, uint64_t count = 0,
                  Duration time = {}) {
  return {kind, slot.id().processor, slot.id().number, count, absl::FromChrono(time)};
}

}  // namespace

WorkerWatch::WorkerWatch(std::shared_ptr<Outpost> outpost, Observe observe, engine::Crew& crew,
                         engine::Ownership& ownership, engine::Counters& counters)
    : outpost_(std::move(outpost)),
      observe_(std::move(observe)),
      crew_(crew),
      ownership_(ownership),
      counters_(counters),
      sampler_(counters) {}

engine::Wish WorkerWatch::Step(engine::Worker& worker, Time now, engine::SliceOver slice_over) {
  if (watched_.size() != worker.slots().size()) Meet(worker);
  bool news = false;
  if (!word_.joined) {
    // Before the step, which then follows these orders or later ones.
    const std::shared_ptr<const engine::Fleet> fleet = crew_.orders()->fleet;
    news = word_.joined = fleet->members.contains(fleet->self);
  }
  sampler_.NoticeLull(now);
  OnTurn(nullptr);
  engine::Wish wish = worker.Step(now, slice_over);

  const Time after = steady_clock::now();
  word_.stopping = worker.leaving();
  for (size_t i = 0; i < watched_.size(); ++i) news |= Update(i, now);
  if (news || worker.stopping() || after >= word_due_) {
    LeaveWord();
    word_due_ = after + kWordEvery;
  } else {
    wish.step_by = std::min(wish.step_by, word_due_);
  }
  wish.step_by = std::min(wish.step_by, AnswerLookUps(worker, after));
  outpost_->NoteTurn({kNoSlot, false}, Time::max());
  return wish;
}

void WorkerWatch::Meet(const engine::Worker& worker) {
  for (const Slot& slot : worker.slots()) {
    indexes_[&slot] = static_cast<int32_t>(watched_.size());
    watched_.push_back({&slot});
    word_.partitions.emplace_back(slot.id(), PartitionStatus());
  }
}

bool WorkerWatch::Update(size_t index, Time now) {
  const Slot& slot = *watched_[index].slot;
  PartitionStatus& status = word_.partitions[index].second;
  TimeTakeover(watched_[index], now);
  // Its Restore may fail, and then it has no task to ask.
  if (slot.stage() == Stage::kRestored && status.offsets.empty())
    status.offsets = slot.replica()->restored_offsets();
  const Condition condition = ConditionOf(slot, now);
  status.cause.clear();
  if (condition == Condition::kStopped) status.cause = Cause(slot.stop_cause());
  if (condition == Condition::kRetrying) status.cause = Cause(slot.awaited_error(now));
  if (std::exchange(status.condition, condition) != condition) return true;
  // The first call may never return.
  return status.offsets.empty() && slot.task() != nullptr && slot.task()->inputs().placed();
}

void WorkerWatch::TimeTakeover(Watched& watched, Time now) {
  const Slot& slot = *watched.slot;
  if (slot.stage() == Stage::kRunning && watched.claimed_at) {
    const Time running_at = steady_clock::now();
    observe_(About(slot, Observation::kRestore, slot.replica()->state().rows(),
                   running_at - watched.restoring_at.value_or(now)));
    observe_(About(slot, Observation::kTakeover, 0, running_at - *watched.claimed_at));
  }
  if (slot.stage() == Stage::kRunning || !slot.active()) {
    watched.claimed_at = watched.restoring_at = std::nullopt;
    return;
  }
  if (!watched.claimed_at) watched.claimed_at = now;
  if (!watched.restoring_at && ConditionOf(slot, now) == Condition::kRestoring)
    watched.restoring_at = now;
}

void WorkerWatch::LeaveWord() {
  for (size_t i = 0; i < watched_.size(); ++i) {
    const Slot& slot = *watched_[i].slot;
    PartitionStatus& status = word_.partitions[i].second;
    Measure(slot, status);
    const uint64_t records = std::exchange(watched_[i].unreported_records, 0);
    status.records += records;
    if (records > 0) observe_(About(slot, Observation::kProcessed, records));
  }
  outpost_->Leave(word_);
}

// Gives when to step again for them.
Time WorkerWatch::AnswerLookUps(engine::Worker& worker, Time now) {
  const Time oldest =
      outpost_->look_ups().AfterStep([&](const PartitionId& id) { return TaskOf(id); });
  if (oldest == Time::max()) return oldest;
  if (now < oldest + kLookUpPatience) return oldest + kLookUpPatience;
  worker.RequestCheckpoint();
  return commit_ ? Time::max() : now + std::chrono::milliseconds(1);
}

// Without the lease, another owner may have committed more.
const engine::Task* WorkerWatch::TaskOf(const PartitionId& partition) const {
  const auto found = std::ranges::find_if(
      watched_, [&](const Watched& watched) { return watched.slot->id() == partition; });
  return found != watched_.end() && steady_clock::now() < ownership_.lease_end()
             ? found->slot->task()
             : nullptr;
}

void WorkerWatch::OnTurn(const Slot* slot) {
  const uint64_t before = std::exchange(records_before_turn_, counters_.records);
  if (turn_ != kNoSlot) watched_[turn_].unreported_records += counters_.records - before;
  turn_ = slot != nullptr ? indexes_.at(slot) : kNoSlot;
  const bool restoring = slot != nullptr && slot->stage() == Stage::kRestored;
  outpost_->NoteTurn({turn_, restoring}, steady_clock::now());
}

void WorkerWatch::OnCut(const engine::Transaction& transaction) {
  commit_ = {steady_clock::now()};
  for (const engine::Write& write : transaction) commit_->bytes += write.records.bytes();
  outpost_->look_ups().OnCut([&](const PartitionId& id) { return TaskOf(id); });
}

void WorkerWatch::OnCommitOver(bool committed) {
  outpost_->look_ups().OnCommitOver(committed);
  const std::optional<Commit> commit = std::exchange(commit_, std::nullopt);
  if (!commit || !committed) return;
  observe_({.kind = Observation::kCheckpoint,
            .count = commit->bytes,
            .time = absl::FromChrono(steady_clock::now() - commit->began)});
}

std::optional<internal::Stopwatch> WorkerWatch::StartTiming() { return sampler_.Start(); }

void WorkerWatch::OnTimed(const internal::Stopwatch& stopwatch) {
  if (turn_ != kNoSlot)
    sampler_.Report(stopwatch, About(*watched_[turn_].slot, Observation::kHandle), observe_);
}

}  // namespace piste::monitor
