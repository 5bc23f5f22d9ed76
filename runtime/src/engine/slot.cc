#include "engine/slot.h"

#include <algorithm>
#include <utility>

#include "engine/claims.h"
#include "errors.h"

namespace piste::engine {
namespace {

// A journal that does not add up this many times in a row, with our writer unfenced, is not just
// changing under the reader.
constexpr int kRestoreAttempts = 3;

}  // namespace

Slot::Slot(const World& world, const Stream& stream, int32_t number, OffsetCopier& copier)
    : world_(world), stream_(stream), copier_(copier), id_{stream.wiring.name, number} {}

void Slot::Observe(const Fleet& fleet) {
  const auto& seats = fleet.seats;
  const auto found = seats.find(id_);
  const Seat seat = seat_requested_ && found != seats.end() ? found->second : Seat();
  if (tenure_ != 0 && seat.tenure != tenure_) {
    Report(Severity::kWarning,
           "ownership was lost; what is not committed is left to the next owner");
    Drop();
    copier_.Forget(stream_.group, id_.number);
    hindsight_ = {};
    stop_cause_ = absl::OkStatus();
  }
  tenure_ = seat.tenure;
  if (std::exchange(awaited_holder_, seat.holder) != seat.holder && !seat.holder.empty()) {
    Report(Severity::kInfo, "waiting for " + seat.holder);
  }
}

absl::StatusOr<bool> Slot::Advance(const Turn& turn) {
  const Stage before = stage_;
  bool processed = false;
  PISTE_RETURN_IF_ERROR(Within(id_.ToString(), Step(turn, processed)));
  return processed || stage_ != before;
}

absl::Status Slot::Step(const Turn& turn, bool& processed) {
  switch (stage_) {
    case Stage::kUnclaimed:
      if (wanted_ && !seat_requested_) world_.ownership.Want(id_);
      if (!wanted_ && seat_requested_) {
        world_.ownership.Release(id_);
        if (std::exchange(tenure_, 0) != 0) Report(Severity::kInfo, "released");
      }
      seat_requested_ = wanted_;
      break;
    case Stage::kClaiming:
    case Stage::kClaimed:
      break;
    case Stage::kRestoring:
      return AdvanceRestore();
    case Stage::kRestored:
      if (turn.leased && !turn.slice_over()) StartTask();
      break;
    case Stage::kRunning:
      if (turn.leased && wanted_) processed = task_->Run(turn.now, turn.room, turn.slice_over);
      TendTask();
      break;
    case Stage::kDropped:
      if (!committing_) Unclaim();
      break;
    case Stage::kUnclaiming:
      if (tombstone_.ready()) {
        MoveTo(Stage::kUnclaimed);
        return tombstone_.Take().status();
      }
      break;
  }
  return absl::OkStatus();
}

const std::string& Slot::BeginClaim() {
  MoveTo(Stage::kClaiming);
  claim_ = ClaimKey(id_, world_.unique_id());
  return claim_;
}

void Slot::OnClaimed(Provenance provenance) {
  provenance_ = std::move(provenance);
  MoveTo(Stage::kClaimed);
}

Time Slot::checkpoint_due() const {
  if (stage_ == Stage::kClaimed) return Time::min();
  if (stage_ != Stage::kRunning) return Time::max();
  const Time due = task_->checkpoint_due();
  return wanted_ || due == Time::max() ? due : Time::min();
}

void Slot::Cut(const std::string& writer, Transaction& transaction) {
  if (stage_ == Stage::kClaimed) {
    transaction.push_back(StartRecord(stream_, id_.number, writer));
    committing_ = {transaction.size() - 1};
  } else if (task_->Cut(transaction)) {
    committing_ = {transaction.size() - 1, task_->offsets(), task_->journal_id()};
  } else {
    TendTask();
  }
}

absl::Status Slot::OnCommitted(const Receipt& receipt) {
  if (!committing_) return absl::OkStatus();
  const Share share = *std::exchange(committing_, std::nullopt);
  if (stage_ == Stage::kClaimed) {
    epoch_ = receipt[share.journal_write];
    if (epoch_ < 0) return absl::UnavailableError("the start record's offset was not reported");
    absl::StatusOr<Instance> instance = MakeInstance(stream_.wiring);
    if (!instance.ok()) return instance.status();
    restore_.emplace(world_.log, stream_, Partition(id_.number, epoch_), provenance_,
                     *std::move(instance));
    MoveTo(Stage::kRestoring);
    return absl::OkStatus();
  }
  if (task_) task_->OnCommitted();
  if (tenure_ != 0) copier_.Note(stream_.group, share.offsets);
  if (provenance_.journal_id.empty() && !share.journal_id.empty()) {
    // Only now, so that an id on record proves that the journal once held a checkpoint. If this is
    // lost, the next owner does it.
    provenance_.journal_id = share.journal_id;
    Write write{world_.plan.claims};
    PushJournalIdentity(id_, share.journal_id, stream_.partitions, write.records);
    world_.log.Append(std::move(write));
  }
  return absl::OkStatus();
}

absl::Status Slot::AdvanceRestore() {
  const absl::StatusOr<bool> complete = restore_->Advance();
  if (absl::IsDataLoss(complete.status()) && ++doubtful_restores_ < kRestoreAttempts) {
    Drop();
    return absl::OkStatus();
  }
  if (complete.value_or(false)) {
    doubtful_restores_ = 0;
    MoveTo(Stage::kRestored);
  }
  return complete.status();
}

void Slot::StartTask() {
  Instance instance = restore_->TakeInstance();
  const uint64_t rows = instance.position.rows();
  task_.emplace(world_, stream_, Partition(id_.number, epoch_), std::move(instance),
                world_.plan.policy.start_at_latest && !provenance_.added_later, hindsight_);
  offsets_copied_ = false;
  MoveTo(Stage::kRunning);
  if (!task_->trouble())
    Report(Severity::kInfo, fmt::format("running in epoch {}, with {} rows", epoch_, rows));
}

void Slot::TendTask() {
  const bool committed = !committing_ && task_->checkpoint_due() == Time::max();
  const std::optional<Trouble>& trouble = task_->trouble();
  if (trouble && trouble->remedy == Trouble::kReplay) {
    Report(Severity::kInfo,
           "replaying from the last checkpoint, to undo this: " + Cause(trouble->cause));
    ++world_.counters.replays;
    world_.counters.undone_records += task_->uncut_records();
    Drop();
  } else if (trouble && (committed || trouble->remedy == Trouble::kDropAndStop)) {
    Report(Severity::kError, "stopped: " + Cause(trouble->cause));
    stop_cause_ = Within(id_.ToString() + " stopped", trouble->cause);
    Drop();
  } else if (committed && !wanted_) {
    Drop();
  } else if (committed && !offsets_copied_ && task_->placed()) {
    // The last owner may have died between its commit and its copy.
    copier_.Note(stream_.group, task_->offsets());
    offsets_copied_ = true;
  }
}

void Slot::Unclaim() {
  Write write{world_.plan.claims};
  write.records.Push({.key = claim_});
  tombstone_ = world_.log.Append(std::move(write));
  MoveTo(Stage::kUnclaiming);
}

void Slot::Drop() {
  if (stage_ != Stage::kUnclaimed && stage_ != Stage::kUnclaiming) MoveTo(Stage::kDropped);
}

void Slot::Forget() {
  committing_.reset();
  // A later owner may have fenced the writer, and then its writes explain any doubt.
  doubtful_restores_ = 0;
  MoveTo(Stage::kUnclaimed);
}

void Slot::Leave() {
  wanted_ = false;
  if (stage_ != Stage::kRunning) Drop();
}

void Slot::OnPublished(const std::string& topic) {
  if (std::ranges::count(stream_.wiring.inputs, topic, &internal::InputWiring::topic) == 0) return;
  if (task_) task_->MoveGoal(topic);
  if (stop_cause_.ok()) wanted_ = true;
}

bool Slot::finished() const {
  return !stop_cause_.ok() || (stage_ == Stage::kRunning && !committing_ && !task_->trouble() &&
                               task_->reached_goal() && task_->checkpoint_due() == Time::max());
}

void Slot::MoveTo(Stage stage) {
  stage_ = stage;
  if (stage != Stage::kRestoring && stage != Stage::kRestored) restore_.reset();
  if (stage != Stage::kRunning) task_.reset();
}

void Slot::Report(Severity severity, const std::string& message) const {
  world_.report(severity, fmt::format("{}: {}", id_.ToString(), message));
}

}  // namespace piste::engine
