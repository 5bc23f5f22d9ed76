#include "simulator/world.h"

#include <algorithm>
#include <chrono>
#include <climits>
#include <functional>
#include <utility>

#include "errors.h"
#include "simulator/ledger.h"
#include "simulator/watch.h"

namespace piste::simulator {
namespace {

using std::chrono::milliseconds;

constexpr std::chrono::seconds kLongestWithoutSync(1);

}  // namespace

World::World(uint64_t seed, const Adapters& adapters, Tally& tally, std::string* transcript)
    : dice(seed),
      tally(tally),
      adapters_(adapters),
      transcript_(transcript),
      partitions_(dice.Pick({1, 2, 2, 3, 4})),
      keys_(dice.Pick({2, 6, 20})),
      large_rows_(dice.OneIn(25)) {
  for (const char* topic : {kCommands, kAmounts, kEntries, kAudits}) {
    kafka.CreateTopic(topic, partitions_);
  }
  if (dice.OneIn(3)) meter.emplace(kafka, dice, std::min(partitions_, 2));
  machines = ChooseMachines(dice, kafka, partitions_, [&](App& app) {
    WireLedger(app);
    if (meter) WireMeter(app);
    database.Wire(app);
  });
  for (const Machine& machine : machines) Say(machine.name, machine.flags);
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
  Process& process = *machine.process;
  bool busy = ServeDisk(machine);
  if (now >= machine.cut_off_from_zookeeper_until &&
      (dice.OneIn(3) || now >= machine.synced_at + kLongestWithoutSync)) {
    machine.synced_at = now;
    if (process.ownership.Sync(now)) process.WakeAll();
  }
  for (Thread& thread : process.threads) busy |= TickThread(machine, thread);
  if (std::ranges::all_of(process.threads, [&](const Thread& thread) { return thread.ended(now); }))
    Exit(machine);
  return busy;
}

void World::StartProcess(Machine& machine) {
  if (machine.processes == 0 && std::ranges::any_of(machines, &Machine::at_work)) ++tally[kJoin];
  zookeeper.EndSession(std::exchange(machine.dead_session, 0));
  Process& process = machine.process.emplace(
      machine.plan, machine.name + std::to_string(++machine.processes), machine.host, zookeeper,
      machine.has_cache ? adapters_.make_disk(machine.files, kafka) : nullptr);
  Say(process.name, "starts");
  Narrator narrator;
  if (transcript_ != nullptr) narrator = [this, &process](auto& line) { Say(process.name, line); };
  for (int32_t number = 0; number < machine.plan.policy.workers; ++number) {
    process.threads.emplace_back(process, number, adapters_.make_log(kafka, narrator),
                                 std::bind_front(&World::Hear, this, std::cref(machine)));
  }
}

void World::Hear(const Machine& machine, engine::Severity severity, const std::string& message) {
  Say(machine.process->name, message);
  if (severity == engine::Severity::kError) Blame(machine, message);
  if (severity != engine::Severity::kWarning) return;
  for (const Remark& remark : kRemarks) {
    if (message.find(remark.words) != std::string::npos) ++tally[remark.name];
  }
}

bool World::ServeDisk(Machine& machine) {
  if (now >= machine.disk_broken_until) machine.files.unwritable = machine.files.unopenable = false;
  testing::MemoryDisk* disk = machine.process->disk.get();
  if (disk == nullptr || now < machine.disk_stalled_until || !disk->busy()) return false;
  while (disk->busy() && !dice.OneIn(3)) {
    disk->Advance();
    machine.process->WakeAll();
  }
  return true;
}

bool World::ServeRequests(Thread& thread) {
  MemoryLog& log = *thread.log;
  bool busy = false;
  for (int number = 0; number < MemoryLog::kLaneCount; ++number) {
    const auto lane = static_cast<MemoryLog::Lane>(number);
    while (now >= thread.lane_stalled_until[lane] && log.busy(lane)) {
      busy = true;
      if (dice.OneIn(4)) break;
      log.Advance(lane);
      thread.has_news = true;
    }
  }
  for (size_t inbox = 0; inbox < log.inboxes(); ++inbox) {
    if (dice.OneIn(2)) thread.has_news |= log.Fetch(inbox, dice.Pick({1, 4, 20, 1000}));
  }
  return busy;
}

bool World::TickThread(Machine& machine, Thread& thread) {
  const bool served = ServeRequests(thread);
  if (now < thread.held_up_until || thread.ended(now)) return served;
  thread.Obey(machine.process->order, now);
  if (!thread.has_news && now < thread.step_by) return served;
  if (!dice.OneIn(5)) StepWorker(machine, thread);
  return true;
}

void World::StepWorker(Machine& machine, Thread& thread) {
  Process& process = *machine.process;
  const Time clock = std::exchange(thread.stale_clock, std::nullopt).value_or(now);
  const Watch watch(machine, thread);
  int looks_left = dice.OneIn(4) ? dice.Below(4) : INT_MAX;
  thread.has_news = false;
  thread.step_by = thread.worker.Step(clock, [&] { return looks_left-- <= 0; }).step_by;

  watch.Count(tally);
  if (watch.processed() && looks_left < 0) ++tally[kSliceCut];
  if (watch.processed() && clock >= process.ownership.lease_end())
    Blame(machine, "worked with no lease");
  if (at_peace && watch.Interrupted()) Blame(machine, "paused a partition that was to stay");
  if (!thread.worker.stopping()) return;

  if (process.order == Order::kRun) process.order = Order::kStop;
  const absl::Status result = thread.worker.result();
  const bool expected = process.asked_to_stop || machine.plan.policy.until_end;
  // A fault may spoil a handover, and the process must then say so.
  if (!expected || !(result.ok() || (engine::IsTransient(result) && !at_peace)))
    Blame(machine, "gave up: " + Cause(result));
}

void World::AskToStop(Machine& machine) {
  machine.process->asked_to_stop = true;
  machine.process->order = std::max(machine.process->order, Order::kLeave);
}

void World::Exit(Machine& machine) {
  Say(machine.name, "exits");
  if (!machine.process->asked_to_stop) ++tally[kEndReached];
  zookeeper.EndSession(machine.process->ownership.session());
  EndProcess(machine, Within(2000));
}

void World::EndProcess(Machine& machine, Time down_until) {
  for (Thread& thread : machine.process->threads) {
    for (const MemoryLog::Lane lane : {MemoryLog::kCommits, MemoryLog::kClaims}) {
      if (thread.log->busy(lane)) Abandon(thread, lane);
    }
  }
  machine.process.reset();
  machine.down_until = machine.retired ? Time::max() : down_until;
}

void World::Abandon(Thread& thread, MemoryLog::Lane lane) {
  MemoryLog::Steps steps = thread.log->Interrupt(lane);
  thread.has_news = true;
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
  if (meter) meter->WriteSome();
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

void World::WriteLastInput() {
  EndInputTransaction(true);
  if (meter) meter->WriteLast(false);
  for (int32_t partition = 0; partition < partitions_; ++partition) {
    kafka.Produce("", {kCommands, partition}, {.key = "k0", .value = kSurvey}).IgnoreError();
  }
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
    for (const Thread& thread : machine.process->threads) {
      for (const engine::Slot& slot : thread.worker.slots()) {
        if (slot.processor() == nullptr || slot.id().processor != "ledger") continue;
        const uint64_t bit = uint64_t{1} << slot.id().number;
        if ((std::exchange(owned, owned | bit) & bit) != 0) ++tally[kTwoOwners];
      }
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
