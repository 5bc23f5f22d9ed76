#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <utility>
#include <vector>

#include "monitor/look_ups.h"
#include "monitor/picture.h"

namespace piste::monitor {

// How often a busy worker leaves word.
inline constexpr std::chrono::milliseconds kWordEvery(100);

// Where one worker leaves word for other threads. The worker never holds its lock while user code
// runs, so it can be read while a handler is stuck.
class Outpost {
 public:
  struct Word {
    // In the order of the worker's slots.
    std::vector<std::pair<PartitionId, PartitionStatus>> partitions;
    // The worker has seen its process in the fleet, and so knows its duties.
    bool joined = false;
    bool stopping = false;
  };
  // What the worker is doing.
  struct alignas(8) Turn {
    static constexpr int32_t kNoSlot = -1;

    int32_t slot;
    // It may be in the user's Restore.
    bool restoring;
  };

  explicit Outpost(std::function<void()> wake) : wake_(std::move(wake)) {}

  void Leave(const Word& word) {
    const std::lock_guard lock(mutex_);
    word_ = word;
  }
  // `since` is Time::max() between steps.
  void NoteTurn(Turn turn, Time since) {
    turn_since_.store(since, std::memory_order_relaxed);
    turn_.store(turn, std::memory_order_release);
  }
  LookUps& look_ups() { return look_ups_; }

  void AddTo(Picture& picture, Duration stuck_after);
  // Gives false if the partition is not this worker's.
  bool Ask(const std::shared_ptr<LookUp>& look_up);

 private:
  const std::function<void()> wake_;
  std::mutex mutex_;  // For the next.
  Word word_;
  std::atomic<Turn> turn_{Turn{Turn::kNoSlot, false}};
  std::atomic<Time> turn_since_ = Time::max();
  LookUps look_ups_;
};

}  // namespace piste::monitor
