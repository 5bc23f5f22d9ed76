// Spreads partitions evenly over members, with few moves, and to warm copies where it can. It
// places the whole fleet's owners, and then each owner's partitions as if that owner had died.
#pragma once

#include <vector>

#include "engine/sharing/roster.h"

namespace piste::engine {

// Counts of partitions.
struct Load {
  explicit Load(const Roster& roster);
  void Add(const Roster& roster, int member, const Roster::Partition& partition);

  // By processor and member, by member, and by member and worker.
  std::vector<std::vector<int>> shares;
  std::vector<int> totals;
  std::vector<std::vector<int>> workers;
};

// Some partitions of one processor, and the members to spread them over, of which none is pinned.
// Ties go to the earlier member.
struct Batch {
  std::vector<int> partitions;
  std::vector<int> members;
};

struct Destination {
  int partition = 0;
  // Where it belongs in an even fleet.
  int target = kNobody;
  // Where it can be at once: with its holder if that is in the batch, or else with a warmest
  // member.
  int refuge = kNobody;
};

enum class Holders { kCount, kIgnore };

// `base` is what the members have besides. Partitions that none of their batch takes are left out.
std::vector<Destination> Spread(const Roster& roster, const Load& base,
                                const std::vector<Batch>& batches, Holders holders);

}  // namespace piste::engine
