#include "simulator/simulation.h"

#include <chrono>
#include <vector>

#include "errors.h"
#include "simulator/faults.h"
#include "simulator/model.h"

namespace piste::simulator {
namespace {

constexpr int kStormTicks = 900;
constexpr int kTicksForEachInput = 12;
// Enough for the longest pause or stall to end, and for a session to expire after it.
constexpr std::chrono::seconds kCatchUpWithin(60);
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
  world.EndInputTransaction(true);
}

absl::Status Calm(World& world) {
  world.Say("", "The faults stop.");
  const Time deadline = world.now + kCatchUpWithin;
  Time time_out_at = world.now + kTransactionTimeout;
  while (world.now < deadline) {
    const bool busy = world.Tick();
    PISTE_RETURN_IF_ERROR(world.misconduct);
    if ((!busy || world.now >= deadline) && CaughtUp(world.kafka, world.plan())) {
      return absl::OkStatus();
    }
    if (world.now < time_out_at) continue;
    world.kafka.TimeOutTransactions();
    time_out_at = Time::max();
  }
  return absl::DeadlineExceededError("the app has not caught up");
}

}  // namespace

absl::Status Simulate(uint64_t seed, MakeLog make_log, Tally& tally, std::string* transcript) {
  World world(seed, make_log, tally, transcript);
  Storm(world);
  PISTE_RETURN_IF_ERROR(Calm(world));
  return CompareWithModel(world.kafka, world.plan());
}

}  // namespace piste::simulator
