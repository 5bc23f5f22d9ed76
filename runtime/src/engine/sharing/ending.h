#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "engine/ports/fleet.h"

namespace piste::engine {

// With --until-end: tells when all of a process's workers are done. What one publishes moves the
// end for those that read it. Any thread may call it.
class Ending {
 public:
  // Topics that may have grown, for all processors but one.
  struct Growth {
    std::set<std::string> topics;
    std::string except_for;
  };

  Ending(int32_t workers, std::function<void()> wake_all)
      : mailboxes_(workers), wake_all_(std::move(wake_all)) {}

  void Post(const Growth& growth);
  std::vector<Growth> Collect(int32_t worker);
  // Whether the partition has not been taken before in this run.
  bool IsFirstTaking(const PartitionId& partition);
  // The worker has nothing left to do. Gives whether that holds for all.
  bool Rest(int32_t worker);

 private:
  struct Mailbox {
    std::vector<Growth> news;
    bool resting = false;
  };

  std::mutex mutex_;
  std::vector<Mailbox> mailboxes_;
  std::set<PartitionId> taken_;
  const std::function<void()> wake_all_;
};

}  // namespace piste::engine
