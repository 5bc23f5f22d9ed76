#pragma once

#include <absl/status/status.h>

#include <cstdint>
#include <string>

#include "simulator/planted_bugs.h"
#include "simulator/world.h"

namespace piste::simulator {

// Runs one seed: a storm of input and faults, then a calm in which the app must catch up and the
// fleet settle, and then perhaps a restart of one process. DataLoss means a wrong output or state,
// DeadlineExceeded a stall, and Internal a process that misbehaved.
absl::Status Simulate(uint64_t seed, const Adapters& adapters, Tally& tally,
                      std::string* transcript = nullptr);

}  // namespace piste::simulator
