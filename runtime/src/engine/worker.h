#pragma once

#include <absl/status/status.h>

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/offset_copier.h"
#include "engine/sharing/end_watch.h"
#include "engine/slot.h"
#include "engine/takeover/takeover.h"
#include "engine/takeover/writer.h"
#include "engine/views/global_views.h"
#include "engine/world.h"

namespace piste::engine {

// What a worker asks of its driver after a step.
struct Wish {
  // Step again by then, or sooner if an adapter has news.
  Time step_by;
  // It has processed all the input that it can, and has room for more.
  bool wants_input;
};

// The engine: some partitions, and the one writer that commits for them. It is a state machine with
// no I/O, threads or clock of its own. A driver steps it.
class Worker {
 public:
  // `number` is its place among the process's workers.
  Worker(World world, int32_t number);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  Wish Step(Time now, SliceOver slice_over);

  // Makes the next checkpoint due at once.
  void RequestCheckpoint() { checkpoint_requested_ = true; }
  // Goes on until the partitions' next owners are warm, or until the deadline, and then stops.
  void Leave(Time deadline);
  // Begins to commit what is done and to hand the partitions over.
  void Stop();
  bool leaving() const { return stopping_ || leave_by_.has_value(); }
  bool stopping() const { return stopping_; }
  // All is handed over.
  bool finished() const;
  // What nothing depends on is done too: the offsets are copied, and the cache is written.
  bool tidied() const;
  // The first reason why the run has not been a success.
  absl::Status result() const;

  // The last step got somewhere, so another may too.
  bool progressed() const { return progressed_; }
  const std::deque<Slot>& slots() const { return slots_; }

 private:
  // The slots of one processor, which take turns at its concurrency whatever the others do.
  struct Rota {
    std::vector<Slot*> slots;
    size_t next = 0;
  };

  void FollowOrders();
  void SettleCommit();
  void StartCommit(Time now);
  void AdvanceTakeover(bool leased);
  void AdvanceGlobalViews(Time now);
  void AdvanceSlots(Time now, bool leased, SliceOver slice_over);
  // Gives whether any got somewhere. What they add to the checkpoint is taken from the turn's room.
  absl::StatusOr<bool> AdvanceRota(Rota& rota, Turn& turn);
  void Handle(const absl::Status& error);
  void Complain(const absl::Status& error);
  void Recover();
  void Warn(const std::string& warning);

  bool StillNeeded() const;
  size_t Room() const;
  Time CheckpointDue() const;

  const World world_;
  Writer writer_{world_};
  OffsetCopier copier_{world_};
  GlobalViews global_views_;
  std::deque<Slot> slots_;
  std::vector<Rota> rotas_;
  size_t next_rota_ = 0;
  std::shared_ptr<const Orders> orders_;
  std::optional<EndWatch> end_watch_;  // With --until-end.

  std::optional<Takeover> takeover_;
  std::vector<Slot*> claiming_;
  Reply<absl::StatusOr<Receipt>> commit_;

  bool checkpoint_requested_ = false;
  bool progressed_ = false;
  std::optional<Time> leave_by_;
  bool stopping_ = false;
  absl::Status failure_;
  std::string last_warning_;
};

}  // namespace piste::engine
