// Who should own and who should follow each partition. Every process works it out from the same
// announcements and seats, so there is no leader. The seats still decide: while two processes see
// different fleets, only time is lost.
#pragma once

#include <map>
#include <set>
#include <string>

#include "engine/ports/fleet.h"

namespace piste::engine {

struct Placement {
  // The member that should hold the seat now. Empty if none should.
  std::string owner;
  // Those that should keep a warm copy: the standbys, and any that is to take over once it is warm.
  std::set<std::string> followers;

  bool operator==(const Placement&) const = default;
};

using Assignment = std::map<PartitionId, Placement>;

// Has an entry for each partition that a member runs. It does not look at `self` or at tenures.
Assignment Assign(const Fleet& fleet, int standbys);

}  // namespace piste::engine
