#include "engine/ports/fleet.h"

#include <algorithm>
#include <iterator>

#include <fmt/core.h>
#include <utility>
#include "piste_fleet.pb.h"
#include "state/journal_keys.h"
#include "stored_json.h"

namespace piste::engine {

bool Member::Runs(const PartitionId& partition) const {
  const auto processor = processors.find(partition.processor);
  return processor != processors.end() && partition.number < processor->second &&
         (pinned.empty() || pinned.contains(partition.number));
}

std::set<PartitionId> Member::Copied() const {
  std::set<PartitionId> partitions;
  for (const auto& [partition, warmth] : copies) partitions.insert(partitions.end(), partition);
  return partitions;
}

// The partitions that it runs are dealt out in turn.
int32_t Member::WorkerOf(const PartitionId& partition) const {
  const auto count_below = [&](int32_t end) -> int64_t {
    return pinned.empty() ? end : std::distance(pinned.begin(), pinned.lower_bound(end));
  };
  int64_t turn = count_below(partition.number);
  for (const auto& [name, partitions] : processors) {
    if (name < partition.processor) turn += count_below(partitions);
  }
  return static_cast<int32_t>(turn % workers);
}

Seat Seat::HeldBy(std::string member, const std::string& host, int32_t pid) {
  return {.member = std::move(member), .holder = fmt::format("process {} on {}", pid, host)};
}

bool Fleet::IsBorrowed(const PartitionId& partition) const {
  return std::ranges::any_of(
      members, [&](const auto& member) { return member.second.borrowed.contains(partition); });
}

std::string EncodeMember(const Member& member) {
  stored::Member stored;
  stored.set_format(state::kFormat);
  stored.set_host(member.host);
  stored.set_pid(member.pid);
  stored.set_workers(member.workers);
  stored.mutable_pinned()->Assign(member.pinned.begin(), member.pinned.end());
  stored.set_leaving(member.leaving);
  stored.set_full(member.full);
  stored.set_http(member.http);
  for (const auto& [name, partitions] : member.processors) {
    stored::Member::Processor& processor = *stored.add_processors();
    processor.set_name(name);
    processor.set_partitions(partitions);
    for (const PartitionId& partition : member.borrowed) {
      if (partition.processor == name) processor.add_borrowed(partition.number);
    }
    for (const PartitionId& partition : member.cached) {
      if (partition.processor == name) processor.add_cached(partition.number);
    }
    for (const auto& [partition, warmth] : member.copies) {
      if (partition.processor != name) continue;
      (warmth == Warmth::kWarm ? processor.mutable_warm() : processor.mutable_warming())
          ->Add(partition.number);
    }
  }
  return ToStoredJson(stored);
}

std::optional<Member> DecodeMember(const std::string& json) {
  stored::Member stored;
  if (!FromStoredJson(json, stored) || stored.workers() < 1) {
    return std::nullopt;
  }
  Member member{.host = stored.host(),
                .pid = stored.pid(),
                .workers = stored.workers(),
                .pinned = {stored.pinned().begin(), stored.pinned().end()},
                .leaving = stored.leaving(),
                .full = stored.full(),
                .http = stored.http()};
  for (const stored::Member::Processor& processor : stored.processors()) {
    member.processors[processor.name()] = processor.partitions();
    for (const int32_t number : processor.borrowed())
      member.borrowed.insert({processor.name(), number});
    for (const int32_t number : processor.cached())
      member.cached.insert({processor.name(), number});
    for (const int32_t number : processor.warming())
      member.copies[{processor.name(), number}] = Warmth::kWarming;
    for (const int32_t number : processor.warm())
      member.copies[{processor.name(), number}] = Warmth::kWarm;
  }
  return member;
}

}  // namespace piste::engine
