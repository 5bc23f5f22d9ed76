#include "engine/worker.h"

#include <algorithm>
#include <utility>

#include "errors.h"

namespace piste::engine {

Worker::Worker(World world, int32_t number)
    : world_(std::move(world)), global_views_(world_, number) {
  for (const Stream& stream : world_.plan.streams) {
    Rota& rota = rotas_.emplace_back();
    for (int32_t partition = 0; partition < stream.partitions; ++partition) {
      if (world_.crew.Runs(number, {stream.wiring.name, partition}))
        rota.slots.push_back(&slots_.emplace_back(world_, stream, partition, copier_));
    }
  }
  if (world_.plan.policy.until_end) end_watch_.emplace(world_, number, slots_);
}

Wish Worker::Step(Time now, SliceOver slice_over) {
  progressed_ = false;
  // The lease is read first, so that it cannot be a later session's than the seats are.
  const bool leased = now < world_.ownership.lease_end();
  FollowOrders();
  if (leave_by_ && !stopping_ && (now >= *leave_by_ || !StillNeeded())) Stop();
  SettleCommit();
  if (const absl::Status status = writer_.Advance(!stopping_ && !slots_.empty()); !status.ok())
    Handle(status);
  AdvanceTakeover(leased);
  const auto may_commit = [&] { return leased && writer_.ready() && !commit_.asked(); };
  if (may_commit()) StartCommit(now);
  if (!stopping_) AdvanceGlobalViews(now);
  AdvanceSlots(now, leased, slice_over);
  world_.onlooker.OnTurn(nullptr);
  if (end_watch_ && !stopping_) {
    progressed_ |= end_watch_->Advance(commit_.asked());
    if (end_watch_->over()) Stop();
  }
  world_.crew.Announce();

  Time step_by = copier_.Advance(now, stopping_);
  if (!stopping_) step_by = std::min(step_by, leave_by_.value_or(Time::max()));
  if (!stopping_) step_by = std::min(step_by, global_views_.advance_by());
  for (const Slot& slot : slots_) step_by = std::min(step_by, slot.advance_by());
  const bool full = Room() == 0;
  if (may_commit()) step_by = std::min(step_by, full ? now : CheckpointDue());
  const bool interrupted = slice_over();
  if (progressed_ || interrupted) step_by = now;
  return {std::max(step_by, now), leased && !full && !interrupted && !stopping_ &&
                                      std::ranges::none_of(slots_, &Slot::stalled)};
}

void Worker::Leave(Time deadline) {
  if (end_watch_) return Stop();
  leave_by_ = deadline;
  world_.crew.Leave();
}

// The other workers' partitions need the global views for as long as they run.
bool Worker::StillNeeded() const {
  const auto is_own = [](const auto& duty) { return duty.second == Duty::kOwn; };
  return std::ranges::any_of(slots_, &Slot::active) ||
         (!global_views_.empty() && std::ranges::any_of(orders_->duties, is_own));
}

void Worker::Stop() {
  stopping_ = progressed_ = true;
  for (Slot& slot : slots_) slot.Leave();
  world_.crew.Leave();
}

bool Worker::finished() const {
  return stopping_ && !writer_.retiring() && std::ranges::all_of(slots_, &Slot::released);
}

bool Worker::tidied() const {
  return copier_.idle() && std::ranges::all_of(slots_, [](const Slot& slot) {
           return slot.replica() == nullptr || slot.replica()->keeper().up_to_date();
         });
}

absl::Status Worker::result() const {
  absl::Status result = failure_;
  for (const Slot& slot : slots_) result.Update(slot.stop_cause());
  return result;
}

void Worker::FollowOrders() {
  std::shared_ptr<const Orders> orders = world_.crew.orders();
  if (orders == orders_) return;
  // With --until-end the slots change their own duties, after the first.
  const bool binding = !stopping_ && (!end_watch_ || orders_ == nullptr);
  orders_ = std::move(orders);
  for (Slot& slot : slots_) {
    slot.Observe(*orders_->fleet);
    if (!binding) continue;
    const Duty duty = orders_->duties.at(slot.id());
    if (orders_->leaving && duty != Duty::kOwn) {
      slot.Leave();
    } else {
      slot.Assign(duty);
    }
  }
}

void Worker::SettleCommit() {
  if (!commit_.ready()) return;
  const absl::StatusOr<Receipt> receipt = commit_.Take();
  if (!receipt.ok()) {
    Recover();
    return Complain(receipt.status());
  }
  world_.onlooker.OnCommitOver(/*committed=*/true);
  if (end_watch_) end_watch_->OnCommitOver();
  last_warning_.clear();
  absl::Status settled;
  for (Slot& slot : slots_) settled.Update(slot.OnCommitted(*receipt));
  if (!settled.ok()) Handle(settled);
}

void Worker::StartCommit(Time now) {
  const bool all = std::exchange(checkpoint_requested_, false) || Room() == 0;
  if (!all && CheckpointDue() > now) return;
  // What is due soon comes along, so that the partitions fall into step and share commits.
  const Time horizon = now + world_.plan.policy.interval / 2;
  Transaction transaction;
  for (Slot& slot : slots_) {
    world_.onlooker.OnTurn(&slot);
    const Time due = slot.checkpoint_due();
    if (due <= horizon || (all && due != Time::max())) slot.Cut(now, writer_.id(), transaction);
  }
  world_.onlooker.OnTurn(nullptr);
  if (transaction.empty()) return;
  world_.onlooker.OnCut(transaction);
  if (end_watch_) end_watch_->OnCommit(transaction);
  commit_ = world_.log.Commit(std::move(transaction));
}

void Worker::AdvanceTakeover(bool leased) {
  const auto is_claiming = [](const Slot* slot) { return slot->stage() == Slot::Stage::kClaiming; };
  if (!std::ranges::all_of(claiming_, is_claiming)) {
    // It must not fence anyone for a partition that is no longer ours. The rest claim again.
    for (Slot* slot : std::exchange(claiming_, {})) slot->Drop();
    takeover_.reset();
  }
  if (!takeover_ && leased && writer_.ready()) {
    std::map<PartitionId, std::string> keys;
    for (Slot& slot : slots_) {
      if (!slot.needs_claim()) continue;
      keys[slot.id()] = slot.BeginClaim();
      claiming_.push_back(&slot);
    }
    if (!keys.empty()) takeover_.emplace(world_, writer_, std::move(keys));
  }
  if (!takeover_) return;

  const absl::StatusOr<bool> complete = takeover_->Advance(leased);
  if (!complete.ok()) return Handle(complete.status());
  if (!*complete) return;
  for (Slot* slot : std::exchange(claiming_, {})) {
    slot->OnClaimed(takeover_->ProvenanceOf(slot->id()));
    if (end_watch_) end_watch_->OnTaken(slot->id());
  }
  takeover_.reset();
  progressed_ = true;
}

void Worker::AdvanceGlobalViews(Time now) {
  const absl::StatusOr<bool> loaded = global_views_.Advance(now);
  if (!loaded.ok()) return Handle(loaded.status());
  progressed_ |= *loaded;
}

// Whoever has used up the slice or the room goes last the next time.
void Worker::AdvanceSlots(Time now, bool leased, SliceOver slice_over) {
  const bool closing = finished();
  Turn turn{now, leased, closing, Room(), slice_over};
  const size_t first = next_rota_;
  for (size_t i = 0; i < rotas_.size(); ++i) {
    const size_t index = (first + i) % rotas_.size();
    const absl::StatusOr<bool> advanced = AdvanceRota(rotas_[index], turn);
    if (!advanced.ok()) return Handle(advanced.status());
    if (!*advanced) continue;
    progressed_ = true;
    next_rota_ = index + 1;
  }
  progressed_ |= finished() != closing;
}

absl::StatusOr<bool> Worker::AdvanceRota(Rota& rota, Turn& turn) {
  bool any = false;
  const size_t first = rota.next;
  for (size_t i = 0; i < rota.slots.size(); ++i) {
    const size_t index = (first + i) % rota.slots.size();
    Slot& slot = *rota.slots[index];
    world_.onlooker.OnTurn(&slot);
    const size_t allowed = turn.room + slot.pending_bytes();
    PISTE_ASSIGN_OR_RETURN(const bool advanced, slot.Advance(turn));
    if (!advanced) continue;
    any = true;
    rota.next = index + 1;
    turn.room = allowed - std::min(allowed, slot.pending_bytes());
  }
  return any;
}

void Worker::Handle(const absl::Status& error) {
  if (IsTransient(error)) Recover();
  Complain(error);
}

void Worker::Complain(const absl::Status& error) {
  Show(world_.plan, world_.report,
       {error, IsTransient(error) ? Error::kRetried : Error::kAppStopped});
  progressed_ = true;
  if (IsTransient(error)) {
    if (stopping_) return failure_.Update(Within("the handover is left to the next owner", error));
    return Warn("recovering: " + Cause(error));
  }
  failure_.Update(error);
  Stop();
}

// The one way to recover: commit nothing more, fence our own writer, and take the partitions again
// as a stranger would.
void Worker::Recover() {
  writer_.Retire();
  commit_ = {};
  world_.onlooker.OnCommitOver(/*committed=*/false);
  if (end_watch_) end_watch_->OnCommitOver();
  takeover_.reset();
  claiming_.clear();
  for (Slot& slot : slots_) slot.Forget();
}

void Worker::Warn(const std::string& warning) {
  if (std::exchange(last_warning_, warning) != warning) world_.report(Severity::kWarning, warning);
}

size_t Worker::Room() const {
  size_t room = world_.plan.policy.buffer_bytes;
  for (const Slot& slot : slots_) room -= std::min(room, slot.pending_bytes());
  return room;
}

Time Worker::CheckpointDue() const {
  Time due = Time::max();
  for (const Slot& slot : slots_) due = std::min(due, slot.checkpoint_due());
  return due;
}

}  // namespace piste::engine
