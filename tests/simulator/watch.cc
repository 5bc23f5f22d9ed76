#include "simulator/watch.h"

#include <algorithm>

namespace piste::simulator {
namespace {

using engine::Slot;
using Stage = Slot::Stage;

bool FromCache(const Slot& slot) {
  return slot.replica() != nullptr && slot.replica()->from_cache();
}

}  // namespace

Watch::Watch(const Machine& machine, const Thread& thread)
    : machine_(machine),
      thread_(thread),
      counters_(thread.counters),
      gets_(machine.files.gets),
      scanned_rows_(machine.files.scanned_rows) {
  slots_.reserve(thread.worker.slots().size());
  for (const Slot& slot : thread.worker.slots())
    slots_.push_back({slot.stage(), slot.replica() != nullptr && slot.replica()->warm()});
}

void Watch::Count(Tally& tally) const {
  const auto& slots = thread_.worker.slots();
  const auto note = [&](bool seen, std::string_view sight) {
    if (seen) ++tally[sight];
  };
  note(thread_.counters.replays > counters_.replays, kCallUndone);
  // A table that began empty has rows on disk alone only if they have spilled.
  const bool spilled = processed() && std::ranges::none_of(slots, FromCache);
  note(spilled && machine_.files.gets > gets_, kSpilledRowRead);
  note(spilled && machine_.files.scanned_rows > scanned_rows_, kSpilledTableScanned);
  for (size_t i = 0; i < slots.size(); ++i) {
    const Slot& slot = slots[i];
    note(slot.stalled(), kStalled);
    if (slot.stage() == slots_[i].stage) continue;
    note(slot.stage() == Stage::kRunning && FromCache(slot), kCacheUsed);
    note(slot.stage() == Stage::kClaiming && slots_[i].warm && thread_.counters.records == 0,
         kWarmTakeover);
    note(slots_[i].stage == Stage::kRunning && !slot.wanted() && machine_.shares() &&
             machine_.process->order == Order::kRun && slot.replica() != nullptr,
         kPlannedMove);
  }
}

bool Watch::Interrupted() const {
  if (thread_.counters.replays > counters_.replays) return false;
  for (size_t i = 0; i < slots_.size(); ++i) {
    const Slot& slot = thread_.worker.slots()[i];
    if (slots_[i].stage == Stage::kRunning && slot.stage() != Stage::kRunning && slot.wanted())
      return true;
  }
  return false;
}

}  // namespace piste::simulator
