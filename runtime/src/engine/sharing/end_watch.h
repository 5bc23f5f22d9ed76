#pragma once

#include <deque>
#include <set>
#include <string>

#include "engine/slot.h"

namespace piste::engine {

// With --until-end: lets one worker's slots go when they have reached their ends, and takes them up
// again when the app itself adds to their inputs.
class EndWatch {
 public:
  EndWatch(const World& world, int32_t worker, std::deque<Slot>& slots)
      : world_(world), worker_(worker), slots_(slots) {}

  void OnCommit(const Transaction& transaction);
  // Even one that has failed may have published.
  void OnCommitOver();
  void OnTaken(const PartitionId& partition);

  // Gives whether anything happened.
  bool Advance(bool committing);
  bool over() const { return over_; }

 private:
  const World& world_;
  const int32_t worker_;
  std::deque<Slot>& slots_;
  std::set<std::string> commit_topics_;
  bool over_ = false;
};

}  // namespace piste::engine
