// How many of each processor's partitions each member should have. Which ones is for spread.h.
#pragma once

#include <utility>
#include <vector>

#include "engine/sharing/roster.h"

namespace piste::engine {

// A member's share of one processor.
struct Share {
  int member = kNobody;
  // What it has, what it should have, and how much of both cannot be taken from it.
  int count = 0;
  int quota = 0;
  int fixed = 0;
  // Its exact share by workers, rounded down and up.
  int least = 0;
  int most = 0;
};

// One processor's shares. Ties go to the earlier.
using Row = std::vector<Share>;

class Shares {
 public:
  // What a partition weighs on a member. First comes how far it lies outside the member's share of
  // the processor, and then the member's whole load for each worker.
  using Strain = std::pair<int, double>;

  // `totals` has each member's fixed partitions, of all processors.
  Shares(const Roster& roster, std::vector<int> totals);

  // The shares need only `member` and `fixed`. They have `movable` more partitions to divide.
  void AddRow(Row row, int movable);
  Row& row(size_t index) { return rows_[index]; }

  Strain OfLast(const Share& share) const { return StrainAt(share, 0); }
  Strain OfNext(const Share& share) const { return StrainAt(share, 1); }
  // The sum of a member's quotas.
  int total(int member) const { return totals_[member]; }

  // Changes the count, and the quota with it.
  void Count(Share& share, int change);
  // Once all is counted: makes the quotas even, and keeps them as near to the counts as it can.
  void Level();

 private:
  Strain StrainAt(const Share& share, int more) const;
  void Allow(Share& share, int change);
  template <class Filter>
  Share* Heaviest(Row& row, Filter filter) const;
  template <class Filter>
  Share* Lightest(Row& row, Filter filter) const;
  template <class Givers, class Takers>
  bool Shift(Givers givers, Takers takers);

  const Roster& roster_;
  std::vector<int> totals_;
  std::vector<Row> rows_;
};

}  // namespace piste::engine
