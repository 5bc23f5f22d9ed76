#pragma once

#include <absl/status/status.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <string>

#include "engine/offset_copier.h"
#include "engine/replica/local_copy.h"
#include "engine/sharing/crew.h"
#include "engine/takeover/takeover.h"
#include "engine/task/task.h"
#include "engine/views/views.h"
#include "engine/world.h"

namespace piste::engine {

// What a slot may do in one step of its worker.
struct Turn {
  Time now;
  bool leased;
  // The worker has handed everything over, and only the cache is left to write.
  bool closing;
  // Bytes that may yet wait for the next checkpoint.
  size_t room;
  SliceOver slice_over;
};

// The life cycle of one partition of one processor in a worker. The worker does the steps that
// partitions share: the takeover and the commits.
class Slot {
 public:
  enum class Stage {
    kUnclaimed,
    kClaiming,  // In the worker's takeover.
    kClaimed,   // Its start record goes with the next commit.
    kRestoring,
    kRestored,  // The user's Restore waits for the lease.
    kRunning,
    kDropped,  // The claim must stand until the slot's last commit is over.
    kUnclaiming,
  };

  Slot(const World& world, const Stream& stream, int32_t number, OffsetCopier& copier);

  void Observe(const Fleet& fleet);
  // Any other duty than kOwn makes it commit what is done, then give up the claim and the seat.
  void Assign(Duty duty);
  // The same, but the copy stays, to be written to the cache at the end.
  void Leave();
  // Gives whether anything happened.
  absl::StatusOr<bool> Advance(const Turn& turn);

  bool needs_claim() const { return stage_ == Stage::kUnclaimed && active(); }
  // Gives the claim's key.
  const std::string& BeginClaim();
  void OnClaimed(Provenance provenance);

  Time checkpoint_due() const;
  // Adds a start record or a checkpoint to the transaction.
  void Cut(Time now, const std::string& writer, Transaction& transaction);
  absl::Status OnCommitted(const Receipt& receipt);

  // Gives up the instance and the claim, but not the seat.
  void Drop();
  // The writer is being fenced: start again, and leave the claim for the next taker to remove.
  void Forget();
  // With --until-end: the app has published to `topic`.
  void OnPublished(const std::string& topic);

  const PartitionId& id() const { return id_; }
  Stage stage() const { return stage_; }
  // Holds its seat, and means to work.
  bool active() const { return wanted() && tenure_ != 0 && stop_cause_.ok(); }
  bool wanted() const { return duty_ == Duty::kOwn; }
  // It is wanted, or will be when a command gives it back.
  bool assigned() const { return assigned_ == Duty::kOwn; }
  bool released() const { return !seat_requested_; }
  // With --until-end: all that it can do is committed.
  bool finished() const;
  size_t pending_bytes() const { return task_ ? task_->pending_bytes() : 0; }
  // When it has something to do besides a checkpoint, if no adapter has news before.
  Time advance_by() const { return std::min(advance_by_, views_.advance_by()); }
  // It is running, but waits for rows to be spilled.
  bool stalled() const { return task_ && replica()->keeper().stalled(); }
  const Replica* replica() const { return copy_.replica(); }
  Duty duty() const { return duty_; }
  // These two are null unless it is running.
  const Task* task() const { return task_ ? &*task_ : nullptr; }
  const Processor* processor() const { return task_ ? &task_->processor() : nullptr; }
  // The error that it waits to try again after, if there is one.
  absl::Status awaited_error(Time now) const {
    return now < failures_.retry_at() ? failures_.awaited() : absl::OkStatus();
  }
  const absl::Status& stop_cause() const { return stop_cause_; }

 private:
  // What the commit in flight holds of this slot.
  struct Share {
    size_t journal_write;
    Offsets offsets;
    stored::Anchor position;  // Empty for a start record.
  };

  absl::Status Step(const Turn& turn);
  void TendSeat();
  void Unclaim();
  // From the claims topic.
  Reply<absl::StatusOr<int64_t>> Erase(const std::string& key);
  void MoveTo(Stage stage);
  void Report(Severity severity, const std::string& message) const;

  // In slot_copy.cc.
  absl::StatusOr<bool> AdvanceViews(Time now);
  absl::Status Follow(Time now);
  void ReportWaiting();
  absl::Status AdvanceRestore(Time now);
  bool KeepCopy(const Turn& turn);

  // In slot_task.cc.
  void StartTask(Time now);
  bool RunTask(const Turn& turn);
  void TendTask(Time now);
  void ApplyRemedy(Time now, const Trouble& trouble);
  void EndTask();
  void Stop(const absl::Status& cause);
  bool Settled() const;

  const World& world_;
  const Stream& stream_;
  OffsetCopier& copier_;
  PartitionId id_;

  Duty assigned_ = Duty::kNone;
  bool lent_ = false;  // To a command. Meanwhile it follows in place of owning.
  Duty duty_ = Duty::kNone;
  bool seat_requested_ = false;
  uint64_t tenure_ = 0;
  std::string other_holder_;

  Stage stage_ = Stage::kUnclaimed;
  std::string claim_;
  Provenance provenance_;
  int64_t epoch_ = 0;
  PartitionViews views_{world_, stream_, id_.number};
  LocalCopy copy_;
  Failures failures_;
  std::optional<Task> task_;
  std::optional<Share> committing_;
  Reply<absl::StatusOr<int64_t>> tombstone_;

  Time advance_by_ = Time::max();
  bool keeps_copy_ = false;
  std::string reported_holder_;
  bool reported_warm_ = false;
  bool offsets_copied_ = false;
  absl::Status stop_cause_;
};

}  // namespace piste::engine
