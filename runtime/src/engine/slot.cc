#include "engine/slot.h"

#include <algorithm>
#include <utility>

#include "engine/claims.h"
#include "engine/journal_marks.h"
#include "errors.h"

namespace piste::engine {
namespace {

constexpr size_t kFilledRowsPerTurn = 1024;

}  // namespace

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

absl::StatusOr<bool> Slot::AdvanceViews(Time now) {
  // With --until-end, a slot that has left may be called back.
  const bool may_return = keeps_copy_ && world_.plan.policy.until_end;
  if (!task_ && (!stop_cause_.ok() || (duty_ == Duty::kNone && !may_return))) {
    views_.Drop();
    return false;
  }
  absl::StatusOr<bool> loaded = views_.Advance(now);
  copy_.NoteViews(views_.warm());
  return loaded;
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

absl::Status Slot::Follow(Time now) {
  if (duty_ == Duty::kNone || !stop_cause_.ok()) {
    if (!keeps_copy_) copy_.Drop();
    return absl::OkStatus();
  }
  PISTE_RETURN_IF_ERROR(copy_.Follow(now));
  ReportWaiting();
  return absl::OkStatus();
}

void Slot::ReportWaiting() {
  const bool warm = copy_.warm();
  reported_warm_ &= warm;
  if (other_holder_.empty()) return;
  if (reported_holder_ != other_holder_) {
    reported_holder_ = other_holder_;
    Report(Severity::kInfo, "waiting for " + other_holder_);
  }
  if (warm && !std::exchange(reported_warm_, true)) {
    Report(Severity::kInfo,
           fmt::format("warm standby, with {} rows", copy_.replica()->instance().state->rows()));
  }
}

bool Slot::KeepCopy(const Turn& turn) {
  advance_by_ = Time::max();
  Replica* replica = copy_.replica();
  if (replica == nullptr) return false;
  const bool was_stalled = replica->keeper().stalled();
  advance_by_ = copy_.Keep({.now = turn.now,
                            .rank = tenure_ != 0 ? MemoryBudget::kOwned : MemoryBudget::kStandby,
                            .changing = task_ && !task_->intact(),
                            .committing = task_ && committing_,
                            .caught_up = task_ ? task_->inputs().caught_up() : replica->caught_up(),
                            .closing = turn.closing});
  // The records that have waited bring no news of their own.
  if (was_stalled && !replica->keeper().stalled()) return true;
  if (duty_ == Duty::kNone || !replica->keeper().may_fill() || turn.slice_over()) return false;
  replica->keeper().Fill(kFilledRowsPerTurn);
  return true;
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

Time Slot::checkpoint_due() const {
  if (stage_ == Stage::kClaimed) return Time::min();
  if (stage_ != Stage::kRunning) return Time::max();
  const Time due = task_->checkpoint_due();
  return wanted() || due == Time::max() ? due : Time::min();
}

void Slot::Cut(Time now, const std::string& writer, Transaction& transaction) {
  if (stage_ == Stage::kClaimed || task_->needs_proof()) {
    transaction.push_back(StartRecord({stream_.journal, id_.number}, writer));
    committing_ = {transaction.size() - 1};
  } else if (std::optional<stored::Anchor> position = task_->Cut(transaction)) {
    committing_ = {transaction.size() - 1, task_->inputs().offsets(), *std::move(position)};
  } else {
    TendTask(now);
  }
}

absl::Status Slot::OnCommitted(const Receipt& receipt) {
  if (!committing_) return absl::OkStatus();
  Share share = *std::exchange(committing_, std::nullopt);
  if (stage_ == Stage::kClaimed) {
    epoch_ = receipt[share.journal_write];
    if (epoch_ < 0) return absl::UnavailableError("the start record's offset was not reported");
    MoveTo(Stage::kRestoring);
    return absl::OkStatus();
  }
  if (task_) task_->OnCommitted();
  if (task_ && !share.position.value().empty()) {
    share.position.set_offset(receipt[share.journal_write]);
    copy_.OnCheckpoint(share.position);
  }
  if (tenure_ != 0) copier_.Note(stream_.group, share.offsets);
  if (provenance_.journal_id.empty() && !share.position.journal_id().empty()) {
    // Only now, so that an id on record proves that the journal once held a checkpoint. If this is
    // lost, the next owner does it.
    provenance_.journal_id = share.position.journal_id();
    Write write{world_.plan.claims};
    PushJournalIdentity(id_, provenance_.journal_id, stream_.partitions, write.records);
    world_.log.Append(std::move(write));
  }
  return absl::OkStatus();
}

absl::Status Slot::AdvanceRestore(Time now) {
  const absl::StatusOr<bool> complete = copy_.Restore(now, epoch_, provenance_);
  if (absl::IsDataLoss(complete.status()) && !copy_.hopeless()) {
    Drop();
    return absl::OkStatus();
  }
  if (absl::IsAborted(complete.status())) {
    Stop(complete.status());
    return absl::OkStatus();
  }
  if (complete.value_or(false)) MoveTo(Stage::kRestored);
  return complete.status();
}

void Slot::StartTask(Time now) {
  Instance& instance = copy_.replica()->instance();
  const uint64_t rows = instance.position.rows();
  const int64_t epoch = instance.position.lineage().epoch_base() + epoch_;
  if (std::exchange(provenance_.was_stopped, false)) Erase(StopKey(id_));
  views_.Bind(*instance.processor);
  task_.emplace(world_, stream_, Partition(id_.number, epoch), instance,
                world_.plan.policy.start_at_latest && !provenance_.added_later, failures_);
  copier_.Watch(stream_.group, id_.number, task_->inputs().offsets());
  offsets_copied_ = reported_warm_ = false;
  reported_holder_.clear();
  MoveTo(Stage::kRunning);
  if (task_->trouble()) return TendTask(now);
  Report(Severity::kInfo, fmt::format("running in epoch {}, with {} rows", epoch, rows));
}

bool Slot::RunTask(const Turn& turn) {
  const uint64_t before = world_.counters.records;
  if (turn.leased) {
    advance_by_ = std::min(advance_by_, task_->TendDatabase(turn.now, turn.slice_over));
    if (wanted()) {
      task_->Run(turn.now, stalled() || !views_.ready() ? 0 : turn.room, turn.slice_over);
    } else {
      task_->WindDown(turn.now, turn.room, turn.slice_over);
    }
    advance_by_ = std::min(advance_by_, task_->run_by());
  }
  const uint64_t processed = world_.counters.records - before;
  copy_.replica()->keeper().NoteWork(processed);
  TendTask(turn.now);
  return processed > 0;
}

void Slot::TendTask(Time now) {
  const bool committed = Settled();
  const std::optional<Trouble>& trouble = task_->trouble();
  if (trouble && trouble->remedy == Trouble::kRebuild) {
    const absl::Status cause = trouble->cause;
    world_.counters.undone_records += task_->uncut_records();
    task_.reset();
    copy_.DropWithCache(cause);
    Drop();
  } else if (trouble && trouble->remedy == Trouble::kReplay) {
    Report(Severity::kInfo,
           "replaying from the last checkpoint, to undo this: " + Cause(trouble->cause));
    ++world_.counters.replays;
    world_.counters.undone_records += task_->uncut_records();
    Drop();
  } else if (trouble && trouble->remedy == Trouble::kRetryLater) {
    failures_.NoteRetry(now, trouble->cause);
    if (keeps_copy_ && !wanted() && task_->owes_flush()) {
      stop_cause_ = absl::UnavailableError(fmt::format(
          "{}: the database is left to the next owner: {}", id_.ToString(), Cause(trouble->cause)));
    }
    world_.counters.undone_records += task_->uncut_records();
    Drop();
  } else if (trouble && (committed || trouble->remedy == Trouble::kDropAndStop)) {
    Stop(trouble->cause);
  } else if (committed && !wanted()) {
    Drop();
  } else if (committed && !offsets_copied_ && task_->inputs().placed()) {
    // The last owner may have died between its commit and its copy.
    copier_.Note(stream_.group, task_->inputs().offsets());
    offsets_copied_ = true;
  }
}

// The record goes before the claim's tombstone, so it is there when the seat is free.
void Slot::Stop(const absl::Status& cause) {
  Report(Severity::kError, "stopped: " + Cause(cause));
  failures_.NoteStop(cause);
  stop_cause_ = Within(id_.ToString() + " stopped", cause);
  Write write{world_.plan.claims};
  PushStop(id_, cause, world_.crew.skips().OfferedBy(id_, cause), world_.wall_clock(),
           write.records);
  world_.log.Append(std::move(write));
  Drop();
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
  if (std::ranges::count(stream_.wiring.inputs, topic, &internal::InputWiring::topic) == 0) return;
  if (task_) task_->MoveGoal(topic);
  if (stop_cause_.ok()) Assign(Duty::kOwn);
}

bool Slot::finished() const {
  return !stop_cause_.ok() ||
         (stage_ == Stage::kRunning && !task_->trouble() && task_->reached_goal() && Settled());
}

// All that the task has done is stored.
bool Slot::Settled() const {
  return !committing_ && task_->checkpoint_due() == Time::max() && !task_->owes_flush() &&
         !task_->awaits_calls();
}

void Slot::MoveTo(Stage stage) {
  stage_ = stage;
  if (stage == Stage::kRunning || !task_) return;
  copier_.Unwatch(stream_.group, id_.number);
  const bool as_committed = task_->intact() && !committing_;
  task_.reset();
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
