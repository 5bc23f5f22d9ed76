// A slot's task: running it, committing its work, and acting on its trouble.
#include <algorithm>
#include <utility>

#include "engine/slot.h"
#include "engine/takeover/claims.h"
#include "engine/takeover/journal_marks.h"
#include "errors.h"

namespace piste::engine {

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
  if (task_->trouble()) return ApplyRemedy(now, Trouble(*task_->trouble()));
  if (!Settled()) return;
  if (!wanted()) return Drop();
  if (offsets_copied_ || !task_->inputs().placed()) return;
  // The last owner may have died between its commit and its copy.
  copier_.Note(stream_.group, task_->inputs().offsets());
  offsets_copied_ = true;
}

// `trouble` must outlive the task.
void Slot::ApplyRemedy(Time now, const Trouble& trouble) {
  const uint64_t uncut_records = task_->uncut_records();
  switch (trouble.remedy) {
    case Trouble::kCommitAndStop:
    case Trouble::kProveAndStop:
      if (Settled()) Stop(trouble.cause);
      return;
    case Trouble::kDropAndStop:
      return Stop(trouble.cause);
    case Trouble::kRebuild:
      EndTask();
      copy_.DropWithCache(trouble.cause);
      break;
    case Trouble::kReplay:
      Report(Severity::kInfo,
             "replaying from the last checkpoint, to undo this: " + Cause(trouble.cause));
      ++world_.counters.replays;
      break;
    case Trouble::kRetryLater:
      failures_.NoteRetry(now, trouble.cause);
      if (keeps_copy_ && !wanted() && task_->owes_flush()) {
        stop_cause_ =
            absl::UnavailableError(fmt::format("{}: the database is left to the next owner: {}",
                                               id_.ToString(), Cause(trouble.cause)));
      }
      break;
  }
  world_.counters.undone_records += uncut_records;
  Drop();
}

void Slot::EndTask() {
  copier_.Unwatch(stream_.group, id_.number);
  task_.reset();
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

bool Slot::finished() const {
  return !stop_cause_.ok() ||
         (stage_ == Stage::kRunning && !task_->trouble() && task_->reached_goal() && Settled());
}

// All that the task has done is stored.
bool Slot::Settled() const {
  return !committing_ && task_->checkpoint_due() == Time::max() && !task_->owes_flush() &&
         !task_->awaits_calls();
}

}  // namespace piste::engine
