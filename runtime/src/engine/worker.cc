#include "engine/worker.h"

#include <algorithm>
#include <utility>

#include "errors.h"

namespace piste::engine {

Worker::Worker(World world) : world_(std::move(world)) {
  Member self;
  for (const Stream& stream : world_.plan.streams)
    self.processors[stream.wiring.name] = stream.partitions;
  world_.ownership.Announce(self);
  const std::set<int32_t>& chosen = world_.plan.policy.partitions;
  for (const Stream& stream : world_.plan.streams) {
    for (int32_t number = 0; number < stream.partitions; ++number) {
      if (chosen.empty() || chosen.contains(number))
        slots_.emplace_back(world_, stream, number, copier_);
    }
  }
}

Wish Worker::Step(Time now, SliceOver slice_over) {
  progressed_ = false;
  // The lease is read first, so that it cannot be a later session's than the seats are.
  const bool leased = now < world_.ownership.lease_end();
  ObserveSeats();
  SettleCommit();
  if (const absl::Status status = writer_.Advance(!stopping_); !status.ok()) Handle(status);
  AdvanceTakeover(leased);
  const auto may_commit = [&] { return leased && writer_.ready() && !commit_.asked(); };
  if (may_commit()) StartCommit(now);
  AdvanceSlots(now, leased, slice_over);
  if (world_.plan.policy.until_end && !stopping_) LeaveFinishedSlots();

  Time step_by = copier_.Advance(now, stopping_);
  const bool full = Room() == 0;
  if (may_commit()) step_by = std::min(step_by, full ? now : CheckpointDue());
  const bool interrupted = slice_over();
  if (progressed_ || interrupted) step_by = now;
  return {std::max(step_by, now), leased && !full && !interrupted && !stopping_};
}

void Worker::Stop() {
  stopping_ = progressed_ = true;
  for (Slot& slot : slots_) slot.Leave();
}

bool Worker::finished() const {
  return stopping_ && !writer_.retiring() && std::ranges::all_of(slots_, &Slot::released);
}

absl::Status Worker::result() const {
  absl::Status result = failure_;
  for (const Slot& slot : slots_) result.Update(slot.stop_cause());
  return result;
}

void Worker::ObserveSeats() {
  std::shared_ptr<const Fleet> seats = world_.ownership.fleet();
  if (seats == seats_) return;
  seats_ = std::move(seats);
  for (Slot& slot : slots_) slot.Observe(*seats_);
}

void Worker::SettleCommit() {
  if (!commit_.ready()) return;
  const absl::StatusOr<Receipt> receipt = commit_.Take();
  AnnounceOutputs();
  if (!receipt.ok()) {
    if (!IsTransient(receipt.status())) Recover();
    return Handle(receipt.status());
  }
  last_warning_.clear();
  absl::Status settled;
  for (Slot& slot : slots_) settled.Update(slot.OnCommitted(*receipt));
  if (!settled.ok()) Handle(settled);
}

// With --until-end, what a commit may have published moves the end for the processors that read it.
void Worker::AnnounceOutputs() {
  const std::set<std::string> topics = std::exchange(commit_topics_, {});
  if (stopping_) return;
  for (const std::string& topic : topics) {
    for (Slot& slot : slots_) slot.OnPublished(topic);
  }
}

// With --until-end. The partition's earlier owner may have published to any topic since we measured
// its end, and may have died before it finished that. Once for each, so that the run ends.
void Worker::AnnounceEarlierOutputs(const PartitionId& taken) {
  if (!ever_taken_.insert(taken).second) return;
  for (Slot& slot : slots_) {
    if (slot.id().processor == taken.processor) continue;
    for (const auto& topic : world_.plan.registered) slot.OnPublished(topic->name);
  }
}

void Worker::StartCommit(Time now) {
  const bool all = std::exchange(checkpoint_requested_, false) || Room() == 0;
  if (!all && CheckpointDue() > now) return;
  // What is due soon comes along, so that the partitions fall into step and share commits.
  const Time horizon = now + world_.plan.policy.interval / 2;
  Transaction transaction;
  for (Slot& slot : slots_) {
    const Time due = slot.checkpoint_due();
    if (due <= horizon || (all && due != Time::max())) slot.Cut(writer_.id(), transaction);
  }
  if (transaction.empty()) return;
  if (world_.plan.policy.until_end) {
    for (const Write& write : transaction) commit_topics_.insert(write.to.topic);
  }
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
    if (world_.plan.policy.until_end) AnnounceEarlierOutputs(slot->id());
  }
  takeover_.reset();
  progressed_ = true;
}

void Worker::AdvanceSlots(Time now, bool leased, SliceOver slice_over) {
  size_t room = Room();
  const size_t first = next_slot_;
  for (size_t i = 0; i < slots_.size(); ++i) {
    const size_t index = (first + i) % slots_.size();
    Slot& slot = slots_[index];
    const size_t before = slot.pending_bytes();
    const absl::StatusOr<bool> advanced = slot.Advance({now, leased, room, slice_over});
    if (!advanced.ok()) return Handle(advanced.status());
    if (!*advanced) continue;
    progressed_ = true;
    // Whoever has used up the slice or the room goes last the next time.
    next_slot_ = index + 1;
    room = room + before - std::min(room + before, slot.pending_bytes());
  }
}

// With --until-end. Seats are given up even while others are awaited, or two processes that each
// hold some would wait for each other.
void Worker::LeaveFinishedSlots() {
  const auto at_work = [](const Slot& slot) { return slot.active() && !slot.finished(); };
  if (commit_.asked() || std::ranges::any_of(slots_, at_work)) return;
  for (Slot& slot : slots_) {
    if (!slot.finished() || !slot.wanted()) continue;
    slot.Leave();
    progressed_ = true;
  }
  if (std::ranges::none_of(slots_, &Slot::wanted)) Stop();
}

void Worker::Handle(const absl::Status& error) {
  progressed_ = true;
  if (IsTransient(error)) {
    Recover();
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
  AnnounceOutputs();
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
