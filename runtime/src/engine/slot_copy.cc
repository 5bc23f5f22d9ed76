// A slot's copies of its state and its views: following, restoring and caching them.
#include <utility>

#include "engine/slot.h"
#include "errors.h"

namespace piste::engine {
namespace {

constexpr size_t kFilledRowsPerTurn = 1024;

}  // namespace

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

}  // namespace piste::engine
