#pragma once

#include <absl/status/status.h>

#include <optional>
#include <string>

#include "engine/database/database_keeper.h"
#include "engine/detour/detour.h"
#include "engine/replica/instance.h"
#include "engine/task/caller.h"
#include "engine/task/concurrent_calls.h"
#include "engine/task/failures.h"
#include "engine/task/inputs.h"
#include "engine/task/timekeeper.h"
#include "engine/world.h"
#include "piste_cache.pb.h"

namespace piste::engine {

// One instance at work: records in, user code, and a checkpoint's worth of changes out.
class Task {
 public:
  // A checkpoint that is due then goes only with one that is asked for, or with the last.
  static constexpr Time kWhenAsked = Time::max() - Duration(1);

  // Calls the user's Restore.
  Task(const World& world, const Stream& stream, Partition partition, Instance& instance,
       bool start_at_latest, Failures& failures);

  // Processes what has arrived or fallen due, until the slice is over or `room` more bytes wait for
  // a checkpoint.
  void Run(Time now, size_t room, SliceOver slice_over);
  // In place of Run, while the partition is being handed over.
  void WindDown(Time now, size_t room, SliceOver slice_over);
  // When to run it again, if nothing arrives.
  Time run_by() const { return run_by_; }

  // When it next wants a checkpoint; Time::max() if it has nothing to commit.
  Time checkpoint_due() const;
  size_t pending_bytes() const {
    return caller_.call().output_bytes() + journal_.bytes() + instance_.state->changed_bytes();
  }
  uint64_t uncut_records() const { return uncut_records_; }
  // Adds this partition's part of a checkpoint, and gives its position record, unless that runs
  // into trouble.
  std::optional<stored::Anchor> Cut(Transaction& transaction);
  void OnCommitted();
  // For a DatabaseProcessor: replays or flushes, if that is due. Gives when to call it again.
  Time TendDatabase(Time now, SliceOver slice_over);
  bool owes_flush() const { return database_ && database_->owes_flush(); }
  bool awaits_calls() const { return concurrent_ && concurrent_->busy(); }
  // When the oldest of those began; Time::max() if there is none.
  Time calling_since() const { return concurrent_ ? concurrent_->busy_since() : Time::max(); }
  // It wants any commit, to learn whether the writer is fenced.
  bool needs_proof() const { return trouble_ && trouble_->remedy == Trouble::kProveAndStop; }

  const std::optional<Trouble>& trouble() const { return trouble_; }
  const Processor& processor() const { return *instance_.processor; }
  // The state is just as it was at the last cut.
  bool intact() const { return pending_bytes() == 0 && caller_.rows_sound() && !spoilt_; }
  const Inputs& inputs() const { return inputs_; }

  // With --until-end.
  bool reached_goal() const {
    const bool reached = inputs_.reached_goal() && (!time_ || time_->settled());
    return detour_ ? detour_->reached_goal(reached) : reached;
  }
  void MoveGoal(const std::string& topic) { inputs_.MoveGoal(topic); }

 private:
  void Fail(const absl::Status& cause);
  absl::Status AdvanceInputs();
  bool may_call() const {
    return may_process_ && !caller_.awaits_cut() && !(detour_ && detour_->blocks());
  }
  Replayer* replayer() { return detour_ ? detour_->replayer() : nullptr; }
  void RunConcurrently(Time now, size_t room, SliceOver slice_over);
  void RunBatches(Time now, size_t limit, SliceOver slice_over);
  bool RunBatch(Time now, size_t output_limit, SliceOver slice_over);
  size_t FireDue(size_t output_limit, SliceOver slice_over);
  size_t HandleRecords(size_t output_limit, SliceOver slice_over);
  void StampChanges(Time now);

  // In task_checkpoint.cc.
  absl::Status Flush();
  stored::Position CurrentPosition(const stored::Clock& clock) const;

  const World& world_;
  const Stream& stream_;
  Partition partition_;
  Instance& instance_;
  Failures& failures_;
  // "Latest" must be stored before it is acted on, or a crash would move it.
  bool may_process_;
  std::string journal_id_;
  Inputs inputs_;
  std::optional<Timekeeper> time_;
  RecordQueue journal_;
  std::optional<Trouble> trouble_;
  Caller caller_;
  std::optional<DatabaseKeeper> database_;
  std::optional<Detour> detour_;
  std::optional<ConcurrentCalls> concurrent_;

  bool spoilt_ = false;
  bool backing_off_ = false;
  Time run_by_ = Time::max();
  uint64_t uncut_records_ = 0;
  int64_t cut_clock_ = PartitionClock::kUnset;
  bool has_published_ = false;
  std::optional<Time> changed_at_;
  std::optional<Time> published_at_;
};

}  // namespace piste::engine
