// What the engine needs of local disk. Nothing on it is the truth, and any call may fail.
#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <set>
#include <string>

#include "engine/ports/fleet.h"
#include "engine/ports/reply.h"
#include "state/record_queue.h"
#include "state/row_source.h"

namespace piste::engine {

// One partition's rows, with a mark that says what they are a copy of.
class Cache : public state::RowSource {
 public:
  // As it was at the opening. Empty if nothing had been written.
  virtual const std::string& mark() const = 0;
  // Puts the rows, whose keys differ, and erases those with null values. The rows and the mark
  // change together or not at all, whatever crashes. One at a time.
  virtual Reply<> Write(state::RecordQueue rows, std::string mark) = 0;
};

// The caches of one process. Any thread may call it.
class Disk {
 public:
  enum Contents { kKeep, kWipe };

  virtual ~Disk() = default;

  // Comes after all writes that were asked for earlier. A partition has one open cache at a time,
  // which must not outlive the disk. If damage has been met, it gives an empty one.
  virtual Reply<absl::StatusOr<std::unique_ptr<Cache>>> Open(const PartitionId& partition,
                                                             Contents contents) = 0;

  // Tells the next process on this disk which copies this one has. Caches that were given up
  // earlier are likely to be too stale to help it.
  virtual void Bequeath(const Member& self) = 0;
  // What was told last. It is only a hint. It may wait for the disk.
  virtual std::set<PartitionId> Inheritance() = 0;
};

}  // namespace piste::engine
