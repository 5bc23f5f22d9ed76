#pragma once

#include <deque>
#include <optional>
#include <string>

#include "simulator/dice.h"
#include "simulator/planning.h"
#include "simulator/process.h"

namespace piste::simulator {

// Runs one process after another, all with the same flags and the same state folder.
struct Machine {
  // Whether its process has a running instance.
  bool at_work() const { return process && process->Has(engine::Slot::Stage::kRunning); }
  // Whether it takes a share of what is not pinned, and is not gone for good.
  bool shares() const {
    return plan.policy.partitions.empty() && !plan.policy.until_end && !retired;
  }

  std::string name;
  std::string host;
  std::string flags;  // For the transcript.
  engine::Plan plan;
  bool has_cache = true;
  testing::MemoryFiles files;
  testing::MemoryFiles backup;

  std::optional<Process> process;
  int processes = 0;
  Time synced_at;
  // That of a dead process, which the next one ends.
  uint64_t dead_session = 0;
  bool retired = false;

  Time down_until;
  Time paused_until;
  Time cut_off_from_zookeeper_until;
  Time disk_stalled_until;
  Time disk_broken_until;
};

// Two to four of them, with flags by chance, which between them run every partition.
std::deque<Machine> ChooseMachines(Dice& dice, testing::MemoryKafka& kafka, int32_t partitions,
                                   const Wire& wire);

}  // namespace piste::simulator
