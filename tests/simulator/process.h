// One run of the app: the real engine's crew and workers, on adapters in memory. Destroying it is a
// crash.
#pragma once

#include <array>
#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "engine/worker.h"
#include "simulator/planted_bugs.h"
#include "testing/memory_ownership.h"
#include "testing/memory_pool.h"

namespace piste::simulator {

using engine::Time;
using testing::MemoryLog;

struct Process;

// What a process wants of its workers.
enum class Order { kRun, kLeave, kStop };

struct Thread {
  Thread(Process& process, int32_t number, std::unique_ptr<NarratedLog> own_log,
         const engine::Report& report);

  // Winds the worker down as the service's driver does.
  void Obey(Order order, Time now);
  bool ended(Time now) const;

  std::unique_ptr<NarratedLog> log;
  testing::MemoryPool calls;
  engine::Counters counters;
  engine::Worker worker;

  // The worker is stepped only as its wish says, so a wrong wish stalls the run.
  Time step_by;
  bool has_news = true;
  Order obeyed = Order::kRun;
  Time tidy_by = Time::max();

  Time held_up_until;
  // A thread can be paused just after it has read the clock.
  std::optional<Time> stale_clock;
  std::array<Time, MemoryLog::kLaneCount> lane_stalled_until;
};

struct Process {
  // No other process may have had its name. It may have no disk.
  Process(const engine::Plan& plan, std::string own_name, const std::string& host,
          testing::MemoryZooKeeper& zookeeper, std::unique_ptr<testing::MemoryDisk> own_disk);

  void WakeAll();
  // Null if it does not run the partition.
  const engine::Slot* SlotOf(const engine::PartitionId& partition) const;
  bool Has(engine::Slot::Stage stage) const;

  const engine::Plan& plan;
  const std::string name;
  testing::MemoryOwnership ownership;
  std::unique_ptr<testing::MemoryDisk> disk;
  int ids_given = 0;
  engine::Crew crew;
  std::deque<Thread> threads;

  Order order = Order::kRun;
  bool asked_to_stop = false;
};

}  // namespace piste::simulator
