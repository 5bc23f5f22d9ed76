// The servers, the machines and the clock of one seed, and how they behave when nothing goes wrong.
#pragma once

#include <absl/status/status.h>

#include <array>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "simulator/dice.h"
#include "simulator/planted_bugs.h"
#include "testing/memory_process.h"

namespace piste::simulator {

using engine::Time;
using testing::MemoryLog;

// How often each thing that a run must cover has come about.
using Tally = std::map<std::string_view, uint64_t>;

// What the world counts, beside the faults that hit.
inline constexpr std::string_view kTwoOwners = "two owners at work on a partition";
inline constexpr std::string_view kLateLanding = "a request lands after it was given up";
inline constexpr std::string_view kSliceCut = "a slice is cut short";
inline constexpr std::string_view kCallUndone = "a failed call is undone";
inline constexpr std::string_view kLargeRow = "an input makes a row of several pieces";
inline constexpr std::string_view kAbortedInput = "an input transaction is aborted";
inline constexpr std::string_view kEndReached = "a process exits at the end of the input";
inline constexpr std::array kSights{kTwoOwners, kLateLanding,  kSliceCut,  kCallUndone,
                                    kLargeRow,  kAbortedInput, kEndReached};

// Runs one process after another, all with the same flags.
struct Machine {
  // Whether its process has a running instance.
  bool at_work() const;

  std::string name;
  engine::Plan plan;
  std::optional<testing::MemoryProcess> process;
  int processes = 0;

  // The worker is stepped only as its wish says, so a wrong wish stalls the run.
  Time step_by;
  bool has_news = false;
  bool asked_to_stop = false;
  Time synced_at;

  Time down_until;
  Time paused_until;
  // A process can be paused just after it has read the clock.
  std::optional<Time> stale_clock;
  Time cut_off_from_zookeeper_until;
  std::array<Time, MemoryLog::kLaneCount> lane_stalled_until;
};

class World {
 public:
  // The seed also chooses the numbers of machines and partitions, and each machine's settings.
  World(uint64_t seed, MakeLog make_log, Tally& tally, std::string* transcript);

  // Gives everything a chance to move, then moves the clock. Gives whether anything was under way.
  bool Tick();
  void WriteInput();
  void EndInputTransaction(bool commit);
  // Fails the lane's first request. Any part of the rest of it may yet land.
  void Abandon(Machine& machine, MemoryLog::Lane lane);
  void EndProcess(Machine& machine, Time down_until);

  // A time from 0 to so many milliseconds ahead.
  Time Within(int milliseconds);
  void Say(std::string_view who, std::string_view what);
  const engine::Plan& plan() const { return machines.front().plan; }

  Dice dice;
  Tally& tally;
  Time now;
  testing::MemoryKafka kafka;
  testing::MemoryZooKeeper zookeeper;
  std::deque<Machine> machines;
  Time markers_held_until;
  // Those whose tombstones have expired under a reader.
  std::set<engine::TopicPartition> overtaken;
  // The first thing that a process did and must never do.
  absl::Status misconduct;

 private:
  struct Stray {
    MemoryLog::Steps steps;
    Time lands_at;
  };

  void AddMachine(const std::string& partitions, bool until_end);
  void StartProcess(Machine& machine);
  bool TickMachine(Machine& machine);
  bool ServeRequests(Machine& machine);
  void StepWorker(Machine& machine);
  void CheckStopping(Machine& machine);
  bool LandStrays();
  void CountOwners();
  void Blame(const Machine& machine, const std::string& what);

  MakeLog make_log_;
  std::string* transcript_;
  int32_t partitions_;
  int keys_;
  bool large_rows_;
  std::vector<Stray> strays_;
  std::string input_writer_;  // Empty outside a transaction.
  int input_writers_ = 0;
};

}  // namespace piste::simulator
