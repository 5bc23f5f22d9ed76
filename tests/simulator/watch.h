#pragma once

#include <vector>

#include "simulator/machine.h"
#include "simulator/sights.h"

namespace piste::simulator {

// Looks at a worker before and after one step, for what it did and for what it must not do.
class Watch {
 public:
  Watch(const Machine& machine, const Thread& thread);

  bool processed() const { return thread_.counters.records > counters_.records; }
  void Count(Tally& tally) const;
  // Whether an instance has ended though its partition is to stay, and no call had to be undone.
  bool Interrupted() const;

 private:
  struct Seen {
    engine::Slot::Stage stage;
    bool warm;
  };

  const Machine& machine_;
  const Thread& thread_;
  const engine::Counters counters_;
  const int64_t gets_;
  const int64_t scanned_rows_;
  std::vector<Seen> slots_;
};

}  // namespace piste::simulator
