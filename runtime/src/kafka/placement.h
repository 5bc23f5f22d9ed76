#pragma once

#include <map>
#include <string>
#include <vector>

#include "engine/ports/log.h"
#include "kafka/options.h"

namespace piste::kafka {

// Sorts the records that go by their keys into one write for each partition. A request is for one
// partition, so this makes for few and large ones.
class Placement {
 public:
  explicit Placement(Partitioner partitioner) : partitioner_(partitioner) {}

  // Takes records from the front of `write`, until enough of its topic's are waiting.
  void Take(engine::Write& write, int32_t partitions);
  // Those that have records. They are valid until the next Take.
  std::vector<engine::Write*> Waiting();

 private:
  Partitioner partitioner_;
  std::map<std::string, std::vector<engine::Write>> topics_;
  int32_t keyless_turn_ = 0;
};

}  // namespace piste::kafka
