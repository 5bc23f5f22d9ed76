#include "simulator/simulation.h"

#include <algorithm>
#include <chrono>
#include <vector>

#include "errors.h"
#include "simulator/faults.h"
#include "simulator/model.h"
#include "simulator/settled.h"

namespace piste::simulator {
namespace {

constexpr int kStormTicks = 900;
constexpr int kTicksForEachInput = 12;
// Enough for the longest pause or stall to end, and for a session to expire after it.
constexpr std::chrono::seconds kCatchUpWithin(60);
constexpr std::chrono::seconds kFaultsOverWithin(20);
constexpr int kRestartTicks = 100;
constexpr std::chrono::seconds kTransactionTimeout(20);

struct Threat {
  const Fault* fault;
  int odds;
};

// Each seed leaves some faults out and makes others frequent. All of them together, at one rate,
// would keep the app from getting far enough to be hurt.
std::vector<Threat> ChooseThreats(Dice& dice) {
  std::vector<Threat> threats;
  for (const Fault& fault : Faults()) {
    if (dice.OneIn(2)) threats.push_back({&fault, fault.odds * dice.Pick({1, 2, 6}) / 2});
  }
  return threats;
}

void Strike(World& world, const Fault& fault) {
  Machine& machine = world.machines[world.dice.Below(world.machines.size())];
  if (!machine.process || world.now < machine.paused_until || !fault.strike(world, machine)) return;
  ++world.tally[fault.name];
  world.Say(machine.name, fmt::format("FAULT: {}", fault.name));
}

void Storm(World& world) {
  const std::vector<Threat> threats = ChooseThreats(world.dice);
  for (int tick = 0; tick < kStormTicks && world.misconduct.ok(); ++tick) {
    if (world.dice.OneIn(kTicksForEachInput)) world.WriteInput();
    for (const Threat& threat : threats) {
      if (world.dice.OneIn(threat.odds)) Strike(world, *threat.fault);
    }
    world.Tick();
  }
  world.WriteLastInput();
}

// Processes with --until-end come and go for ever.
bool CanSettle(const World& world) {
  return std::ranges::none_of(world.machines,
                              [](const Machine& machine) { return machine.plan.policy.until_end; });
}

absl::Status CheckCalm(World& world) {
  if (!CaughtUp(world.kafka, world.plan()) || !world.database.CaughtUp())
    return absl::DeadlineExceededError("the app has not caught up");
  return CanSettle(world) ? CheckSettled(world) : absl::OkStatus();
}

absl::Status AwaitCalm(World& world) {
  const Time deadline = world.now + kCatchUpWithin;
  Time time_out_at = world.now + kTransactionTimeout;
  while (world.now < deadline) {
    const bool busy = world.Tick();
    PISTE_RETURN_IF_ERROR(world.misconduct);
    if (!busy && CheckCalm(world).ok()) return absl::OkStatus();
    if (world.now < time_out_at || world.at_peace) continue;
    world.kafka.TimeOutTransactions();
    time_out_at = Time::max();
  }
  PISTE_RETURN_IF_ERROR(CheckCalm(world));
  return CanSettle(world) ? absl::DeadlineExceededError("a worker never rests") : absl::OkStatus();
}

// A fenced writer shows only at its next commit, and a damaged cache at its next read.
bool HasLatentFault(const Machine& machine) {
  const auto damaged = [](const auto& cache) { return cache.second.damaged; };
  const auto fenced = [](const Thread& thread) { return thread.log->fenced(); };
  return std::ranges::any_of(machine.files.partitions, damaged) ||
         (machine.process && std::ranges::any_of(machine.process->threads, fenced));
}

// One step of a rolling restart, under load.
absl::Status Restart(World& world) {
  for (const Time over = world.now + kFaultsOverWithin; world.now < over;) world.Tick();
  PISTE_RETURN_IF_ERROR(AwaitCalm(world));
  Machine& machine = world.machines[world.dice.Below(world.machines.size())];
  if (machine.retired || std::ranges::any_of(world.machines, HasLatentFault))
    return absl::OkStatus();
  world.Say(machine.name, "is restarted, with no faults");
  world.at_peace = true;
  if (world.meter) world.meter->WriteLast(true);
  world.AskToStop(machine);
  for (int tick = 0; tick < kRestartTicks; ++tick) {
    if (world.dice.OneIn(kTicksForEachInput)) world.WriteInput();
    world.Tick();
  }
  world.WriteLastInput();
  ++world.tally[kQuietRestart];
  return AwaitCalm(world);
}

absl::Status Play(World& world) {
  Storm(world);
  world.Say("", "The faults stop.");
  PISTE_RETURN_IF_ERROR(AwaitCalm(world));
  if (!CanSettle(world)) return absl::OkStatus();
  CountSettled(world);
  return world.dice.OneIn(4) ? Restart(world) : absl::OkStatus();
}

}  // namespace

absl::Status Simulate(uint64_t seed, const Adapters& adapters, Tally& tally,
                      std::string* transcript) {
  World world(seed, adapters, tally, transcript);
  absl::Status played = Play(world);
  if (played.ok()) played = world.database.CompareWithModel();
  if (played.ok()) return CompareWithModel(world.kafka, world.plan(), tally);
  // A wrong output is the graver news, and often the cause of the rest.
  world.kafka.TimeOutTransactions();
  while (world.kafka.markers_due() > 0) world.kafka.WriteMarker(0);
  PISTE_RETURN_IF_ERROR(CompareEntriesSoFar(world.kafka));
  return played;
}

}  // namespace piste::simulator
