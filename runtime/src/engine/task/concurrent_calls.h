#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "engine/detour/detour.h"
#include "engine/ports/call_pool.h"
#include "engine/task/caller.h"
#include "engine/task/key_order.h"

namespace piste::engine {

// Makes a ConcurrentProcessor's calls, many at once. They end in any order, and take effect in the
// inputs' order: only then do a record's outputs join the checkpoint, and its offset move.
class ConcurrentCalls {
 public:
  ConcurrentCalls(const World& world, const Stream& stream, Processor& processor, Inputs& inputs,
                  Caller& caller, Failures& failures, Detour* detour);

  // Gives how many records have taken effect, which they do while the outputs are below the limit.
  size_t Advance(Time now, size_t output_limit, SliceOver slice_over);
  // Takes no new record. For a short while it still makes the calls that hold back finished ones,
  // which the next owner would have to repeat.
  void WindDown(Time now);
  void Resume() { quit_by_.reset(); }
  // Starts no more calls, and lets none take effect.
  void Halt() { halted_ = true; }

  // Whether a handover should wait for it.
  bool busy() const { return !running_.empty() || filling_gaps(); }
  Time busy_since() const { return running_.empty() ? Time::max() : running_.front().since; }
  // When to advance it again, if no call ends before.
  Time advance_by() const;

 private:
  // What one call needs for itself.
  struct Desk {
    Desk(const World& world, const Stream& stream, int32_t partition)
        : call(world, stream, partition) {}

    Call call;
    std::map<const Inputs::Input*, std::unique_ptr<internal::Handler>> handlers;
  };
  struct Running {
    Job* job;
    Time since;
    std::unique_ptr<Desk> desk;
    std::unique_ptr<Errand> errand;  // Last, since destroying it waits for the call.
  };

  const Replayer* replayer() const { return detour_ != nullptr ? detour_->replayer() : nullptr; }
  bool filling_gaps() const;
  void Collect();
  void OnEnded(Job& job);
  bool Conclude(size_t output_limit);
  Job* NextToCall();
  uint64_t call_limit() const;
  bool TakeRecord();
  bool TakeLetter(Redrive& redrive);
  void Start(Time now, Job& job);

  const World& world_;
  const Stream& stream_;
  Processor& processor_;
  Inputs& inputs_;
  Caller& caller_;
  Failures& failures_;
  Detour* const detour_;  // Null if there is none.

  KeyOrder order_;
  std::multimap<Time, Job*> retries_;
  // Jobs from this number on are not called, as one before them is going to stop the partition.
  uint64_t barrier_ = UINT64_MAX;
  uint64_t called_until_ = 0;  // One more than the highest number that has been called.
  Time now_;
  Time settle_at_ = Time::min();  // Until then the oldest job, which has failed, must wait.
  std::optional<Time> quit_by_;
  bool halted_ = false;
  std::vector<std::unique_ptr<Desk>> free_desks_;
  std::vector<Running> running_;
};

}  // namespace piste::engine
