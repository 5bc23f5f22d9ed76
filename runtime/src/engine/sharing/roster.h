// A fleet as tables, in which members, processors and partitions go by their index in name order.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/ports/fleet.h"

namespace piste::engine {

inline constexpr int kNobody = -1;

struct Roster {
  struct Process {
    const std::string* name;
    const Member* member;
    // The same number for those on one host.
    size_t host;
  };
  struct Processor {
    // Its partitions are those from `first` up to `end`.
    int first = 0;
    int end = 0;
    // Its takers that are not pinned.
    std::vector<int> sharers;
    // By member: the worker of partition 0.
    std::vector<int> first_worker;
  };
  struct Partition {
    PartitionId id;
    int processor = 0;
    bool free = true;
    // Nobody if the seat is free, or a stranger holds it.
    int holder = kNobody;
    // By member. Only takers have one: those that run it and are not leaving.
    std::vector<std::optional<Warmth>> warmth;
    // The takers that are not cold, and those that are pinned.
    std::vector<int> copies;
    std::vector<int> pinned;
  };

  // The fleet must outlive it.
  explicit Roster(const Fleet& fleet);

  const Member& member(int index) const { return *processes[index].member; }
  // Member::WorkerOf in constant time, for a member that is not pinned.
  int WorkerOf(int index, const Partition& partition) const {
    return (processors[partition.processor].first_worker[index] + partition.id.number) %
           member(index).workers;
  }

  std::vector<Process> processes;
  std::vector<Processor> processors;
  std::vector<Partition> partitions;
};

}  // namespace piste::engine
