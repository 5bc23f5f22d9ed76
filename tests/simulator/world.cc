#include "simulator/world.h"

#include <algorithm>
#include <chrono>
#include <climits>
#include <utility>

#include "simulator/ledger.h"
#include "simulator/planning.h"

namespace piste::simulator {
namespace {

using std::chrono::milliseconds;

constexpr std::chrono::seconds kLongestWithoutSync(1);

bool Running(const engine::Slot& slot) { return slot.stage() == engine::Slot::Stage::kRunning; }

}  // namespace

bool Machine::at_work() const {
  return process && std::ranges::any_of(process->worker.slots(), Running);
}

World::World(uint64_t seed, MakeLog make_log, Tally& tally, std::string* transcript)
    : dice(seed),
      tally(tally),
      make_log_(make_log),
      transcript_(transcript),
      partitions_(dice.Between(1, 3)),
      keys_(dice.Pick({2, 6, 20})),
      large_rows_(dice.OneIn(10)) {
  for (const char* topic : {kCommands, kAmounts, kEntries, kAudits}) {
    kafka.CreateTopic(topic, partitions_);
  }
  const int count = dice.Between(2, 3);
  std::vector<std::string> chosen(count);
  const bool split = dice.OneIn(3);
  if (split) {
    for (int32_t partition = 0; partition < partitions_; ++partition) {
      for (int owners = dice.Between(1, 2); owners > 0; --owners) {
        chosen[dice.Below(count)] += fmt::format("{},", partition);
      }
    }
  }
  // With --until-end a process waits for seats that others hold, and meanwhile leaves those that it
  // has finished. So another must be able to take them.
  for (const std::string& partitions : chosen) AddMachine(partitions, !split && dice.OneIn(5));
}

void World::AddMachine(const std::string& partitions, bool until_end) {
  Settings settings;
  settings["join.check"] = "off";  // The dice choose each record's partition.
  if (!partitions.empty()) settings["partition"] = partitions;
  settings["checkpoint.interval"] = dice.Pick({"1ms", "100ms", "1s"});
  if (dice.OneIn(2)) settings["checkpoint.linger"] = dice.Pick({"0", "30ms"});
  if (until_end) settings["until_end"] = "true";

  Machine& machine = machines.emplace_back();
  machine.name = std::string(1, static_cast<char>('A' + machines.size() - 1));
  machine.plan = MakePlan(kafka, WireLedger, settings).value();
  // Less than a user may set, so that a few records fill it.
  if (dice.OneIn(3)) machine.plan.policy.buffer_bytes = dice.Pick({1, 200, 1000});
  for (const auto& [key, value] : settings) Say(machine.name, fmt::format("{}={}", key, value));
  Say(machine.name, fmt::format("checkpoint.buffer={}", machine.plan.policy.buffer_bytes));
}

bool World::Tick() {
  bool busy = LandStrays();
  for (Machine& machine : machines) busy |= TickMachine(machine);
  while (now >= markers_held_until && kafka.markers_due() > 0) {
    busy = true;
    if (dice.OneIn(4)) break;
    kafka.WriteMarker(dice.Below(kafka.markers_due()));
  }
  CountOwners();
  now = Within(busy ? 10 : 400) + milliseconds(1);
  kafka.now_ms = now.time_since_epoch() / milliseconds(1);
  zookeeper.ExpireSilentSessions(now);
  return busy;
}

bool World::TickMachine(Machine& machine) {
  if (now < machine.down_until || now < machine.paused_until) return false;
  if (!machine.process) StartProcess(machine);
  const bool served = ServeRequests(machine);
  if (now >= machine.cut_off_from_zookeeper_until &&
      (dice.OneIn(3) || now >= machine.synced_at + kLongestWithoutSync)) {
    machine.synced_at = now;
    machine.has_news |= machine.process->ownership.Sync(now);
  }
  if (!machine.has_news && now < machine.step_by) return served;
  if (!dice.OneIn(5)) StepWorker(machine);
  return true;
}

void World::StartProcess(Machine& machine) {
  const std::string name = machine.name + std::to_string(++machine.processes);
  Narrator narrator;
  if (transcript_ != nullptr) narrator = [this, name](const auto& line) { Say(name, line); };
  Say(name, "starts");
  machine.process.emplace(machine.plan, name, make_log_(kafka, narrator), zookeeper,
                          [this, name, &machine](engine::Severity severity, const auto& message) {
                            Say(name, message);
                            if (severity == engine::Severity::kError) Blame(machine, message);
                          });
  machine.has_news = true;
  machine.asked_to_stop = false;
  machine.stale_clock.reset();
}

bool World::ServeRequests(Machine& machine) {
  MemoryLog& log = *machine.process->log;
  bool busy = false;
  for (int number = 0; number < MemoryLog::kLaneCount; ++number) {
    const auto lane = static_cast<MemoryLog::Lane>(number);
    while (now >= machine.lane_stalled_until[lane] && log.busy(lane)) {
      busy = true;
      if (dice.OneIn(4)) break;
      log.Advance(lane);
      machine.has_news = true;
    }
  }
  for (size_t inbox = 0; inbox < log.inboxes(); ++inbox) {
    if (dice.OneIn(2)) machine.has_news |= log.Fetch(inbox, dice.Pick({1, 4, 20, 1000}));
  }
  return busy;
}

void World::StepWorker(Machine& machine) {
  testing::MemoryProcess& process = *machine.process;
  const Time clock = std::exchange(machine.stale_clock, std::nullopt).value_or(now);
  const engine::Counters before = process.counters;
  int looks_left = dice.OneIn(4) ? dice.Below(4) : INT_MAX;
  machine.step_by = process.worker.Step(clock, [&] { return looks_left-- <= 0; }).step_by;
  machine.has_news = false;

  const bool processed = process.counters.records > before.records;
  if (processed && looks_left < 0) ++tally[kSliceCut];
  if (process.counters.replays > before.replays) ++tally[kCallUndone];
  if (processed && clock >= process.ownership.lease_end()) Blame(machine, "worked with no lease");
  if (process.worker.stopping()) CheckStopping(machine);
}

void World::CheckStopping(Machine& machine) {
  const engine::Worker& worker = machine.process->worker;
  const absl::Status result = worker.result();
  const bool expected = machine.asked_to_stop || machine.plan.policy.until_end;
  // A fault may spoil a handover, and the process must then say so.
  if (!expected || !(result.ok() || engine::IsTransient(result))) {
    Blame(machine, "gave up: " + Cause(result));
  }
  if (!worker.finished()) return;
  Say(machine.name, "exits");
  if (!machine.asked_to_stop) ++tally[kEndReached];
  zookeeper.EndSession(machine.process->ownership.session());
  EndProcess(machine, Within(2000));
}

void World::EndProcess(Machine& machine, Time down_until) {
  for (const MemoryLog::Lane lane : {MemoryLog::kCommits, MemoryLog::kClaims}) {
    if (machine.process->log->busy(lane)) Abandon(machine, lane);
  }
  machine.process.reset();
  machine.down_until = down_until;
}

void World::Abandon(Machine& machine, MemoryLog::Lane lane) {
  MemoryLog::Steps steps = machine.process->log->Interrupt(lane);
  machine.has_news = true;
  if (dice.OneIn(2)) steps.resize(dice.Below(steps.size() + 1));
  if (!steps.empty()) strays_.push_back({std::move(steps), Within(dice.Pick({0, 200, 9000}))});
}

bool World::LandStrays() {
  bool busy = false;
  for (Stray& stray : strays_) {
    while (now >= stray.lands_at && !stray.steps.empty()) {
      busy = true;
      if (dice.OneIn(4)) break;
      const bool landed = stray.steps.front()().ok();
      stray.steps.pop_front();
      if (landed) ++tally[kLateLanding];
      if (!landed) stray.steps.clear();
      if (stray.steps.empty()) Say("Kafka", landed ? "takes a late request" : "refuses a late one");
    }
  }
  std::erase_if(strays_, [](const Stray& stray) { return stray.steps.empty(); });
  return busy;
}

void World::WriteInput() {
  if (input_writer_.empty() && dice.OneIn(4)) {
    input_writer_ = fmt::format("upstream{}", ++input_writers_);
    kafka.InitWriter(input_writer_);
  }
  for (int count = dice.Pick({1, 1, 3, 8}); count > 0; --count) {
    const char* topic = dice.OneIn(3) ? kAmounts : kCommands;
    const engine::TopicPartition to{topic, dice.Below(partitions_)};
    testing::StoredRecord record{.key = fmt::format("k{}", dice.Below(keys_)),
                                 .value = InventValue(topic, large_rows_, dice),
                                 .timestamp_ms = kafka.now_ms + dice.Below(50)};
    const absl::StatusOr<int64_t> offset = kafka.Produce(input_writer_, to, record.view());
    if (!offset.ok()) break;  // The transaction has timed out.
    if (record.value.value_or("").starts_with("large")) ++tally[kLargeRow];
    if (!Fails(topic, record.value)) continue;
    for (Machine& machine : machines) machine.plan.policy.skips.insert({"ledger", to, *offset});
  }
  if (dice.OneIn(2)) EndInputTransaction(!dice.OneIn(3));
}

void World::EndInputTransaction(bool commit) {
  if (input_writer_.empty()) return;
  kafka.EndTransaction(std::exchange(input_writer_, ""), commit).IgnoreError();
  if (!commit) ++tally[kAbortedInput];
}

void World::CountOwners() {
  uint64_t owned = 0;
  for (Machine& machine : machines) {
    if (!machine.process || now >= machine.process->ownership.lease_end()) continue;
    for (const engine::Slot& slot : machine.process->worker.slots()) {
      if (!Running(slot) || slot.id().processor != "ledger") continue;
      const uint64_t bit = uint64_t{1} << slot.id().number;
      if ((std::exchange(owned, owned | bit) & bit) != 0) ++tally[kTwoOwners];
    }
  }
}

Time World::Within(int milliseconds) {
  return now + std::chrono::milliseconds(dice.Between(0, milliseconds));
}

void World::Say(std::string_view who, std::string_view what) {
  if (transcript_ == nullptr) return;
  const std::chrono::duration<double> seconds = now.time_since_epoch();
  *transcript_ += fmt::format("{:7.3f} {:<9} {}\n", seconds.count(), who, what);
}

void World::Blame(const Machine& machine, const std::string& what) {
  misconduct.Update(absl::InternalError(fmt::format("{} {}", machine.name, what)));
}

}  // namespace piste::simulator
