#include "simulator/settled.h"

#include <algorithm>
#include <cstdlib>
#include <map>

#include "errors.h"

namespace piste::simulator {
namespace {

using engine::PartitionId;
using engine::Slot;
using Counts = std::map<const Machine*, int>;

bool IsFull(const World& world, const Machine& machine) {
  const auto& announcements = world.zookeeper.announcements;
  const auto own = announcements.find(machine.process->ownership.session());
  return own != announcements.end() && own->second.member.full;
}

bool IsPinned(const Machine& machine) { return !machine.plan.policy.partitions.empty(); }

bool IsRunning(const Machine& machine, const PartitionId& id) {
  const Slot* slot = machine.process ? machine.process->SlotOf(id) : nullptr;
  return slot != nullptr && slot->stage() == Slot::Stage::kRunning && slot->wanted();
}

absl::Status Unsettled(const std::string& why) { return absl::DeadlineExceededError(why); }

absl::Status CheckStandbys(const World& world, const PartitionId& id, const Machine& owner) {
  int pinned = 0;
  int willing = 0;
  int warm = 0;
  for (const Machine& machine : world.machines) {
    const Slot* slot = machine.process ? machine.process->SlotOf(id) : nullptr;
    if (slot == nullptr || &machine == &owner) continue;
    pinned += IsPinned(machine) ? 1 : 0;
    willing += IsPinned(machine) || !IsFull(world, machine) ? 1 : 0;
    if (slot->replica() == nullptr) continue;
    if (!slot->replica()->warm()) return Unsettled(machine.name + "'s copy is not warm");
    if (slot->wanted() && !IsPinned(machine)) return Unsettled(machine.name + " wants it too");
    ++warm;
  }
  if (pinned > 0 && !IsPinned(owner)) return Unsettled("it does not run where it is pinned");
  const int due = std::clamp(world.plan().policy.standbys, pinned, willing);
  return warm == due ? absl::OkStatus()
                     : Unsettled(fmt::format("it has {} standbys, not {}", warm, due));
}

absl::Status CheckMemory(Machine& machine) {
  // Less is taken up by the tables themselves, with no rows.
  constexpr size_t kLeastForEachProcessor = 3000;
  const size_t budget = machine.plan.policy.table_bytes;
  const size_t used = machine.process->crew.memory().used();
  const bool can_spill = machine.has_cache && machine.disk_broken_until == Time();
  if (!can_spill || budget < kLeastForEachProcessor * machine.plan.streams.size() || used <= budget)
    return absl::OkStatus();
  return Unsettled(fmt::format("{}'s tables take {} bytes of {}", machine.name, used, budget));
}

// Each sharer has its part by workers, to within one partition.
absl::Status CheckShares(const Counts& owned) {
  int partitions = 0;
  int workers = 0;
  for (const auto& [machine, count] : owned) {
    partitions += count;
    workers += machine->plan.policy.workers;
  }
  const bool even = std::ranges::all_of(owned, [&](const auto& share) {
    return std::abs(share.second * workers - partitions * share.first->plan.policy.workers) <
           workers;
  });
  return even ? absl::OkStatus() : Unsettled("its partitions are spread unevenly");
}

absl::Status CheckStream(const World& world, const engine::Stream& stream, Counts& totals) {
  Counts owned;
  for (const Machine& machine : world.machines) {
    if (machine.shares()) owned[&machine] = 0;
  }
  for (PartitionId id{stream.wiring.name, 0}; id.number < stream.partitions; ++id.number) {
    const auto owner = std::ranges::find_if(
        world.machines, [&](const Machine& machine) { return IsRunning(machine, id); });
    if (owner == world.machines.end()) return Unsettled(id.ToString() + " is not running");
    PISTE_RETURN_IF_ERROR(Within(id.ToString(), CheckStandbys(world, id, *owner)));
    if (owner->shares()) ++owned[&*owner];
  }
  for (const auto& [machine, count] : owned) totals[machine] += count;
  return Within(stream.wiring.name, CheckShares(owned));
}

}  // namespace

absl::Status CheckSettled(World& world) {
  for (Machine& machine : world.machines) {
    const bool up = machine.process && machine.process->order == Order::kRun &&
                    world.now < machine.synced_at + testing::MemoryZooKeeper::kSessionTimeout / 2;
    if (machine.retired ? machine.process.has_value() : !up)
      return Unsettled(machine.name + " is still coming or going");
    if (up) PISTE_RETURN_IF_ERROR(CheckMemory(machine));
  }
  Counts totals;
  for (const engine::Stream& stream : world.plan().streams)
    PISTE_RETURN_IF_ERROR(CheckStream(world, stream, totals));
  for (const auto& [one, more] : totals) {
    for (const auto& [other, fewer] : totals) {
      if (one->plan.policy.workers == other->plan.policy.workers && more > fewer + 1)
        return Unsettled("the processors together are spread unevenly");
    }
  }
  return absl::OkStatus();
}

void CountSettled(const World& world) {
  const auto sharers = std::ranges::count_if(world.machines, &Machine::shares);
  if (sharers > 1) ++world.tally[kEvenFleet];
  if (sharers > 0 && std::ranges::any_of(world.machines, IsPinned))
    ++world.tally[kPinnedBesideSharers];
  for (const Machine& machine : world.machines) {
    if (!machine.process) continue;
    if (IsFull(world, machine)) ++world.tally[kFull];
    int at_work = 0;
    for (const Thread& thread : machine.process->threads) {
      const auto& slots = thread.worker.slots();
      at_work += std::ranges::any_of(slots, &Slot::active) ? 1 : 0;
      world.tally[kWarmStandby] += std::ranges::count_if(
          slots, [](const Slot& slot) { return !slot.active() && slot.replica() != nullptr; });
    }
    if (at_work > 1) ++world.tally[kWorkersAtOnce];
  }
}

}  // namespace piste::simulator
