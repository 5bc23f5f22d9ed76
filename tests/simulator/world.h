// The servers, the machines and the clock of one seed, and how they behave when nothing goes wrong.
#pragma once

#include <absl/status/status.h>

#include <deque>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "simulator/database_part.h"
#include "simulator/dice.h"
#include "simulator/machine.h"
#include "simulator/meter_feed.h"
#include "simulator/planted_bugs.h"
#include "simulator/sights.h"

namespace piste::simulator {

class World {
 public:
  // The seed also chooses the numbers of machines and partitions, and each machine's settings.
  World(uint64_t seed, const Adapters& adapters, Tally& tally, std::string* transcript);

  // Gives everything a chance to move, then moves the clock. Gives whether anything was under way.
  bool Tick();
  void WriteInput();
  // What shows the state that a spell of input has left: a survey of each of the ledger's
  // partitions, and the meter's last readings.
  void WriteLastInput();
  void EndInputTransaction(bool commit);
  // Fails the lane's first request. Any part of the rest of it may yet land.
  void Abandon(Thread& thread, MemoryLog::Lane lane);
  // SIGTERM.
  void AskToStop(Machine& machine);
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
  std::optional<MeterFeed> meter;  // If the app has one.
  DatabasePart database{*this};
  std::deque<Machine> machines;
  Time markers_held_until;
  // Those whose tombstones have expired under a reader.
  std::set<engine::TopicPartition> overtaken;
  // Nothing goes wrong any more, and all that did is over.
  bool at_peace = false;
  // The first thing that a process did and must never do.
  absl::Status misconduct;

 private:
  struct Stray {
    MemoryLog::Steps steps;
    Time lands_at;
  };

  void StartProcess(Machine& machine);
  bool TickMachine(Machine& machine);
  bool ServeDisk(Machine& machine);
  bool ServeRequests(Thread& thread);
  bool TickThread(Machine& machine, Thread& thread);
  void StepWorker(Machine& machine, Thread& thread);
  void Exit(Machine& machine);
  void Hear(const Machine& machine, engine::Severity severity, const std::string& message);
  bool LandStrays();
  void CountOwners();
  void Blame(const Machine& machine, const std::string& what);

  Adapters adapters_;
  std::string* transcript_;
  int32_t partitions_;
  int keys_;
  bool large_rows_;
  std::vector<Stray> strays_;
  std::string input_writer_;  // Empty outside a transaction.
  int input_writers_ = 0;
};

}  // namespace piste::simulator
