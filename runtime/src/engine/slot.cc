#include "engine/slot.h"

#include <algorithm>
#include <utility>

#include "engine/takeover/claims.h"
#include "errors.h"

namespace piste::engine {

Slot::Slot(const World& world, const Stream& stream, int32_t number, OffsetCopier& copier)
    : world_(world),
      stream_(stream),
      copier_(copier),
      id_{stream.wiring.name, number},
      copy_(world, stream, number),
      failures_(world, stream, number) {}

void Slot::Observe(const Fleet& fleet) {
  const auto found = fleet.seats.find(id_);
  Seat seat = found != fleet.seats.end() ? found->second : Seat();
  if (!seat_requested_) seat.tenure = 0;
  if (tenure_ != 0 && seat.tenure != tenure_) {
    Report(Severity::kWarning,
           "ownership was lost; what is not committed is left to the next owner");
    Drop();
    copier_.Forget(stream_.group, id_.number);
    failures_.Reset();
    stop_cause_ = absl::OkStatus();
    if (world_.plan.policy.replay) {
      stop_cause_ = absl::AbortedError(
          id_.ToString() + " was lost, and another owner may have gone on with its own code");
    }
  }
  tenure_ = seat.tenure;
  other_holder_ = seat.holder;
  // A replay runs while its own process has borrowed the partitions.
  const bool lent = !world_.plan.policy.replay && fleet.IsBorrowed(id_);
  if (std::exchange(lent_, lent) == lent) return;
  if (lent && wanted()) Report(Severity::kInfo, "stepping aside for a command");
  Assign(assigned_);
}

void Slot::Assign(Duty duty) {
  assigned_ = duty;
  if (lent_ && duty == Duty::kOwn) duty = Duty::kFollow;
  if (std::exchange(duty_, duty) == duty) return;
  copy_.ForgetDoubts();
  if (!wanted() && stage_ != Stage::kRunning) Drop();
  // The next owner meets the same trouble, if it is still there.
  if (duty == Duty::kFollow || (duty == Duty::kNone && !keeps_copy_)) {
    failures_.Reset();
    stop_cause_ = absl::OkStatus();
  }
}

void Slot::Leave() {
  keeps_copy_ = true;
  Assign(Duty::kNone);
}

absl::StatusOr<bool> Slot::Advance(const Turn& turn) {
  const Stage before = stage_;
  const absl::StatusOr<bool> loaded = AdvanceViews(turn.now);
  if (!loaded.ok()) return Within(id_.ToString(), loaded.status());
  bool worked = false;
  if (stage_ == Stage::kRunning) {
    // First, since the state is as it was cut only until the next record.
    worked = KeepCopy(turn);
    worked |= RunTask(turn);
  } else {
    if (const absl::Status stepped = Step(turn); !stepped.ok())
      return Within(id_.ToString(), stepped);
    worked = KeepCopy(turn);
    if (stage_ == Stage::kRestored && turn.now < failures_.retry_at())
      advance_by_ = std::min(advance_by_, failures_.retry_at());
  }
  return worked || *loaded || stage_ != before;
}

absl::Status Slot::Step(const Turn& turn) {
  switch (stage_) {
    case Stage::kUnclaimed:
      TendSeat();
      break;
    case Stage::kClaimed:
      // The replica must not read past the start record, whose offset is not known yet.
      if (committing_) return absl::OkStatus();
      break;
    case Stage::kRestoring:
      return AdvanceRestore(turn.now);
    case Stage::kRestored:
      if (turn.leased && turn.now >= failures_.retry_at() && views_.ready() && !turn.slice_over())
        StartTask(turn.now);
      return absl::OkStatus();
    case Stage::kDropped:
      if (!committing_) Unclaim();
      break;
    case Stage::kUnclaiming:
      if (!tombstone_.ready()) break;
      MoveTo(Stage::kUnclaimed);
      return tombstone_.Take().status();
    case Stage::kClaiming:
    case Stage::kRunning:
      break;
  }
  return Follow(turn.now);
}

void Slot::TendSeat() {
  if (wanted() && !seat_requested_) world_.ownership.Want(id_);
  if (!wanted() && seat_requested_) {
    world_.ownership.Release(id_);
    if (std::exchange(tenure_, 0) != 0) Report(Severity::kInfo, "released");
  }
  seat_requested_ = wanted();
}

const std::string& Slot::BeginClaim() {
  MoveTo(Stage::kClaiming);
  claim_ = ClaimKey(id_, world_.unique_id());
  return claim_;
}

void Slot::OnClaimed(Provenance provenance) {
  provenance_ = std::move(provenance);
  world_.crew.skips().Allow(provenance_.skips);
  views_.CatchUp();
  MoveTo(Stage::kClaimed);
}

void Slot::Unclaim() {
  tombstone_ = Erase(claim_);
  MoveTo(Stage::kUnclaiming);
}

Reply<absl::StatusOr<int64_t>> Slot::Erase(const std::string& key) {
  Write write{world_.plan.claims};
  write.records.Push({.key = key});
  return world_.log.Append(std::move(write));
}

void Slot::Drop() {
  if (stage_ != Stage::kUnclaimed && stage_ != Stage::kUnclaiming) MoveTo(Stage::kDropped);
}

void Slot::Forget() {
  MoveTo(Stage::kUnclaimed);
  committing_.reset();
  // A later owner may have fenced the writer, and then its writes explain any doubt.
  copy_.ForgetDoubts();
}

void Slot::OnPublished(const std::string& topic) {
  views_.CatchUp(topic);
  if (stream_.wiring.InputOf(topic) == nullptr) return;
  if (task_) task_->MoveGoal(topic);
  if (stop_cause_.ok()) Assign(Duty::kOwn);
}

void Slot::MoveTo(Stage stage) {
  stage_ = stage;
  if (stage == Stage::kRunning || !task_) return;
  const bool as_committed = task_->intact() && !committing_;
  EndTask();
  if (as_committed) {
    copy_.Renew();
  } else {
    copy_.Drop();
  }
}

void Slot::Report(Severity severity, const std::string& message) const {
  world_.report(severity, fmt::format("{}: {}", id_.ToString(), message));
}

}  // namespace piste::engine
