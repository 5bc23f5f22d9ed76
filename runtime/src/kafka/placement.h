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

  // Takes enough for one round from the front of the writes that have no partition. Gives the
  // writes that now have records, with any that the last round has left. They last until the next.
  std::vector<engine::Write*> Refill(engine::Transaction& writes,
                                     const std::map<std::string, int32_t>& partition_counts);
  bool empty() const;

 private:
  void RefillTopic(engine::Transaction& writes, std::vector<engine::Write>& placed);

  Partitioner partitioner_;
  std::map<std::string, std::vector<engine::Write>> topics_;
  int32_t keyless_turn_ = 0;
};

}  // namespace piste::kafka
