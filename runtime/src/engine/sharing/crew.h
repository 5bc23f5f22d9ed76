#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "engine/plan.h"
#include "engine/ports/disk.h"
#include "engine/replica/memory_budget.h"
#include "engine/sharing/ending.h"
#include "engine/task/skips.h"
#include "engine/views/join_check.h"
#include "engine/views/view_copy.h"

namespace piste::engine {

enum class Duty {
  kNone,
  kFollow,  // Keep a warm copy.
  kOwn,     // Hold the seat, and keep a warm copy while waiting for it.
};

struct Orders {
  std::shared_ptr<const Fleet> fleet;
  std::map<PartitionId, Duty> duties;  // Of all the partitions that the process runs.
  bool leaving = false;
};

// What the workers of one process share: its place in the fleet, its memory and its joins. Any
// thread may call it.
class Crew {
 public:
  // `disk` may be null. `wake_all` has every worker stepped soon.
  Crew(const Plan& plan, Ownership& ownership, Disk* disk, std::string host, int32_t pid,
       std::function<void()> wake_all);

  // Whether the partition is that worker's.
  bool Runs(int32_t worker, const PartitionId& partition) const;
  // The pointer changes when they may have.
  std::shared_ptr<const Orders> orders();

  // These two are made known by the next Announce.
  void NoteCopy(const PartitionId& partition, Warmth warmth);
  void NoteFull();
  void Announce();
  // Asks the others to take over.
  void Leave();

  MemoryBudget& memory() { return memory_; }
  Ending& ending() { return ending_; }
  Skips& skips() { return skips_; }
  ViewCopy& GlobalView(const std::string& topic) { return global_views_.at(topic); }
  // Null if no processor has that name.
  JoinCheck* JoinCheckOf(const std::string& processor);

 private:
  void Reconsider(const std::shared_ptr<const Fleet>& fleet);
  std::map<PartitionId, Duty> DutiesIn(Fleet fleet) const;

  const Policy& policy_;
  Ownership& ownership_;
  Disk* const disk_;
  const std::function<void()> wake_all_;
  MemoryBudget memory_;
  Ending ending_;
  Skips skips_;
  std::map<std::string, ViewCopy> global_views_;
  std::map<std::string, JoinCheck> join_checks_;

  std::mutex mutex_;
  Member self_;
  bool announced_ = true;
  std::shared_ptr<const Orders> orders_;
};

}  // namespace piste::engine
