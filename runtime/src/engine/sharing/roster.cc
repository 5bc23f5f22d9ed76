#include "engine/sharing/roster.h"

#include <algorithm>
#include <map>
#include <ranges>

namespace piste::engine {
namespace {

void Enrol(Roster& roster, int index, const std::string& name, Roster::Processor& processor) {
  const Member& member = roster.member(index);
  const auto runs = member.processors.find(name);
  if (runs == member.processors.end() || member.leaving) return;
  const bool shares = member.pinned.empty();
  if (shares) processor.sharers.push_back(index);
  if (shares && member.workers > 1) processor.first_worker[index] = member.WorkerOf({name, 0});

  for (int32_t number = 0; number < runs->second; ++number) {
    if (!shares && !member.pinned.contains(number)) continue;
    Roster::Partition& partition = roster.partitions[processor.first + number];
    partition.warmth[index] = Warmth::kCold;
    if (!shares) partition.pinned.push_back(index);
  }
  const auto note = [&](const PartitionId& id, Warmth warmth) {
    Roster::Partition& partition = roster.partitions[processor.first + id.number];
    if (partition.warmth[index] != Warmth::kCold || warmth == Warmth::kCold) return;
    partition.warmth[index] = warmth;
    partition.copies.push_back(index);
  };
  const auto of_processor = [&](const auto& sorted) {
    return std::ranges::subrange(sorted.lower_bound({name, 0}),
                                 sorted.lower_bound({name, std::max(runs->second, 0)}));
  };
  for (const auto& [id, warmth] : of_processor(member.copies)) note(id, warmth);
  for (const PartitionId& id : of_processor(member.cached)) note(id, Warmth::kCached);
}

void FindHolder(const Roster& roster, const Fleet& fleet, Roster::Partition& partition) {
  const auto seat = fleet.seats.find(partition.id);
  if (seat == fleet.seats.end()) return;
  partition.free = false;
  const std::string& name = seat->second.member;
  const auto holder = std::partition_point(roster.processes.begin(), roster.processes.end(),
                                           [&](const auto& other) { return *other.name < name; });
  if (holder != roster.processes.end() && *holder->name == name &&
      holder->member->Runs(partition.id)) {
    partition.holder = static_cast<int>(holder - roster.processes.begin());
  }
}

}  // namespace

Roster::Roster(const Fleet& fleet) {
  std::map<std::string, int32_t> counts;
  std::map<std::string, size_t> hosts;
  for (const auto& [name, announced] : fleet.members) {
    const size_t host = hosts.try_emplace(announced.host, hosts.size()).first->second;
    processes.push_back({&name, &announced, host});
    for (const auto& [processor, count] : announced.processors)
      counts[processor] = std::max(counts[processor], count);
  }
  for (const auto& [name, count] : counts) {
    Processor processor{.first = static_cast<int>(partitions.size())};
    processor.end = processor.first + count;
    processor.first_worker.resize(processes.size());
    for (int32_t number = 0; number < count; ++number) {
      partitions.push_back(
          {.id = {name, number}, .processor = static_cast<int>(processors.size())});
      partitions.back().warmth.resize(processes.size());
      FindHolder(*this, fleet, partitions.back());
    }
    for (int index = 0; index < std::ssize(processes); ++index)
      Enrol(*this, index, name, processor);
    processors.push_back(std::move(processor));
  }
}

}  // namespace piste::engine
