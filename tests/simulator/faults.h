// All that goes wrong in the simulator. A new kind of fault is a function and a row in faults.cc,
// or in disk_faults.cc.
#pragma once

#include <span>
#include <string_view>

#include "simulator/world.h"

namespace piste::simulator {

struct Fault {
  std::string_view name;
  // It is tried in one of so many ticks, or in each seed some multiple of that.
  int odds;
  // Tries it on a machine whose process is awake. Gives whether it hit something at work.
  bool (*strike)(World& world, Machine& machine);
};

std::span<const Fault> Faults();
std::span<const Fault> DiskFaults();

// SIGKILL. Gives whether the process was at work.
bool Crash(World& world, Machine& machine);
// Compacts all of a journal, and lets its tombstones expire if the engine can be expected to cope.
void CleanThoroughly(World& world, const engine::TopicPartition& journal);

}  // namespace piste::simulator
