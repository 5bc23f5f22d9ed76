// What befalls a machine's state folder, under a process or between two.
#include <algorithm>
#include <array>

#include "simulator/faults.h"

namespace piste::simulator {
namespace {

using testing::MemoryFiles;

// Null if none has been written.
MemoryFiles::Partition* AnyCache(World& world, MemoryFiles& files) {
  if (files.partitions.empty()) return nullptr;
  auto& cache =
      std::next(files.partitions.begin(), world.dice.Below(std::ssize(files.partitions)))->second;
  return cache.mark.empty() ? nullptr : &cache;
}

bool DiskIsBusy(const Machine& machine) {
  return machine.has_cache && machine.process->disk->busy();
}

bool CrashInWrite(World& world, Machine& machine) {
  return DiskIsBusy(machine) && machine.at_work() && Crash(world, machine);
}

bool Stall(World& world, Machine& machine) {
  if (!DiskIsBusy(machine)) return false;
  machine.disk_stalled_until = world.Within(world.dice.Pick({300, 5000}));
  return true;
}

template <bool MemoryFiles::*flaw>
bool Break(World& world, Machine& machine) {
  machine.files.*flaw = true;
  machine.disk_broken_until = world.Within(world.dice.Pick({100, 5000}));
  return machine.has_cache;
}

bool Damage(World& world, Machine& machine) {
  MemoryFiles::Partition* cache = AnyCache(world, machine.files);
  if (cache != nullptr) cache->damaged = true;
  return cache != nullptr;
}

bool Lose(World& world, Machine& machine) {
  if (AnyCache(world, machine.files) == nullptr) return false;
  Crash(world, machine);
  machine.files.partitions.clear();
  return true;
}

bool GarbleMark(World& world, Machine& machine) {
  MemoryFiles::Partition* cache = AnyCache(world, machine.files);
  if (cache == nullptr) return false;
  Crash(world, machine);
  cache->mark = "\xff not a mark";
  return true;
}

// Each partition's journal has an id of its own, so any other's cache is foreign.
bool Swap(World& world, Machine& machine) {
  MemoryFiles::Partition* cache = AnyCache(world, machine.files);
  Machine& other = world.machines[world.dice.Below(world.machines.size())];
  const MemoryFiles::Partition* foreign = AnyCache(world, other.files);
  if (cache == nullptr || foreign == nullptr || foreign == cache) return false;
  Crash(world, machine);
  *cache = *foreign;
  return true;
}

void ExpireAllTombstones(World& world) {
  for (const engine::Stream& stream : world.plan().streams) {
    for (int32_t partition = 0; partition < stream.partitions; ++partition)
      CleanThoroughly(world, {stream.journal, partition});
  }
}

// One strike takes a backup, and the next puts it back.
template <bool expire>
bool PutBack(World& world, Machine& machine) {
  if (AnyCache(world, machine.backup) == nullptr) {
    machine.backup = machine.files;
    return false;
  }
  Crash(world, machine);
  machine.files.partitions = machine.backup.partitions;
  if (expire) ExpireAllTombstones(world);
  return true;
}

constexpr auto kDiskFaults = std::to_array<Fault>({
    {"crash in a write to the cache", 150, CrashInWrite},
    {"slow disk", 40, Stall},
    {"unwritable disk", 400, Break<&MemoryFiles::unwritable>},
    {"disk that cannot be opened", 400, Break<&MemoryFiles::unopenable>},
    {"damaged cache", 60, Damage},
    {"lost disk", 600, Lose},
    {"garbled mark on a cache", 600, GarbleMark},
    {"another journal's cache", 150, Swap},
    {"an older cache is put back", 300, PutBack<false>},
    {"an older cache is put back, and tombstones have expired", 150, PutBack<true>},
});

}  // namespace

std::span<const Fault> DiskFaults() { return kDiskFaults; }

}  // namespace piste::simulator
