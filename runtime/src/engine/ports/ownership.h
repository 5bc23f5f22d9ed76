// What the engine needs of ZooKeeper, or of a consumer group in its place. No call blocks, any
// thread may call, and no result depends on the answers being true: they only keep processes from
// getting in each other's way.
#pragma once

#include <absl/status/status.h>

#include <chrono>
#include <memory>

#include "engine/ports/fleet.h"

namespace piste::engine {

using Time = std::chrono::steady_clock::time_point;
using Duration = std::chrono::steady_clock::duration;

// The others wait a whole session timeout. The rest is a margin for the call that is running when
// the lease ends.
inline Duration LeaseWithin(Duration session_timeout) { return session_timeout * 2 / 3; }

// For Release: the same fleet, unless it shows the seat as ours.
inline std::shared_ptr<const Fleet> WithoutOwnSeat(std::shared_ptr<const Fleet> fleet,
                                                   const PartitionId& partition) {
  const auto seat = fleet->seats.find(partition);
  if (seat == fleet->seats.end() || seat->second.tenure == 0) return fleet;
  auto without = std::make_shared<Fleet>(*fleet);
  without->seats.erase(partition);
  return without;
}

class Ownership {
 public:
  virtual ~Ownership() = default;

  // Shows this process to the others, in place of what it announced before, also after a lost
  // session. It comes before any Want.
  virtual void Announce(const Member& self) = 0;
  // Goes on trying to hold the partition's seat, also after losing it, until Release.
  virtual void Want(const PartitionId& partition) = 0;
  // From the next fleet() on, the seat is not shown as ours until it has been won again.
  virtual void Release(const PartitionId& partition) = 0;

  // The pointer changes when the contents do. Changes that come together are shown together.
  virtual std::shared_ptr<const Fleet> fleet() = 0;
  // Until then, nobody else can have won a seat that we hold.
  virtual Time lease_end() = 0;
};

// What a driver needs besides, of ownership on real servers.
class RemoteOwnership : public Ownership {
 public:
  // An error that waiting will not cure.
  virtual absl::Status failure() = 0;
  // Leaves the fleet and gives up all seats, for good. Fails if some may still stand at the
  // deadline.
  virtual absl::Status Close(Time deadline) = 0;
};

}  // namespace piste::engine
