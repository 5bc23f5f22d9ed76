#pragma once

#include <absl/status/status.h>

#include "simulator/world.h"

namespace piste::simulator {

// Whether every machine is up, each partition runs where it is pinned or else in an even spread,
// and just as many other copies as are due are warm, in the memory that is allowed. It does not ask
// the engine's plan.
absl::Status CheckSettled(World& world);

// Notes what kind of fleet has settled.
void CountSettled(const World& world);

}  // namespace piste::simulator
