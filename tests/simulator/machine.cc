#include "simulator/machine.h"

#include <chrono>
#include <vector>

namespace piste::simulator {
namespace {

// The value of --partition for each machine.
std::vector<std::string> ChoosePins(Dice& dice, int machines, int32_t partitions) {
  std::vector<std::string> pins(machines);
  if (!dice.OneIn(3)) return pins;
  // Either the first machine shares, or every partition is pinned.
  const int first = dice.Below(2);
  for (int32_t partition = 0; partition < partitions; ++partition) {
    for (int owners = dice.Between(1 - first, 2 - first); owners > 0; --owners)
      pins[dice.Between(first, machines - 1)] += fmt::format("{},", partition);
  }
  return pins;
}

void Equip(Machine& machine, Settings settings, Dice& dice, testing::MemoryKafka& kafka,
           const Wire& wire) {
  settings["threads"] = dice.Pick({"1", "1", "2", "3"});
  settings["memory"] = "1GiB";
  settings["join.check"] = "off";  // The dice choose each record's partition.
  settings["cache.interval"] = dice.Pick({"1ms", "300ms", "5s"});
  settings["checkpoint.interval"] = dice.Pick({"1ms", "100ms", "1s"});
  if (dice.OneIn(2)) settings["checkpoint.linger"] = dice.Pick({"0", "30ms"});
  machine.has_cache = !dice.OneIn(6);
  if (!machine.has_cache) settings["cache"] = "off";
  machine.plan = MakePlan(kafka, wire, settings).value();

  // Less than a user may set, so that a few records fill them.
  engine::Policy& policy = machine.plan.policy;
  if (dice.OneIn(3)) policy.buffer_bytes = dice.Pick({1, 200, 1000});
  if (dice.OneIn(2)) policy.table_bytes = dice.Pick({300, 2000, 6000, 20'000});
  for (const auto& [key, value] : settings) machine.flags += fmt::format("{}={} ", key, value);
  machine.flags += fmt::format("on host {}, with {} bytes of buffer and {} for tables",
                               machine.host, policy.buffer_bytes, policy.table_bytes);
}

}  // namespace

std::deque<Machine> ChooseMachines(Dice& dice, testing::MemoryKafka& kafka, int32_t partitions,
                                   const Wire& wire) {
  const std::vector<std::string> pins = ChoosePins(dice, dice.Pick({2, 2, 3, 3, 4}), partitions);
  const bool any_pinned = pins != std::vector<std::string>(pins.size());
  const Settings common{{"standbys", dice.Pick({"0", "1", "1", "2"})}};
  std::deque<Machine> machines;
  for (const std::string& pinned : pins) {
    Machine& machine = machines.emplace_back();
    machine.name = std::string(1, static_cast<char>('A' + machines.size() - 1));
    machine.host = dice.OneIn(3) ? "A" : machine.name;
    if (dice.OneIn(4)) machine.down_until += std::chrono::milliseconds(dice.Below(8000));
    Settings settings = common;
    if (!pinned.empty()) settings["partition"] = pinned;
    // With --until-end a process waits for seats that others hold, and meanwhile leaves those that
    // it has finished. So another must be able to take them.
    if (!any_pinned && dice.OneIn(8)) settings["until_end"] = "true";
    Equip(machine, settings, dice, kafka, wire);
  }
  return machines;
}

}  // namespace piste::simulator
