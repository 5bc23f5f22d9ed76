#pragma once

#include <absl/status/status.h>

#include "engine/plan.h"
#include "simulator/sights.h"
#include "testing/memory_kafka.h"

namespace piste::simulator {

// Plays one partition's committed traces through plain maps, once all has fallen due. It takes from
// them the order of the calls and what the clocks showed, and checks even that for sense.
absl::Status CompareMeter(const testing::MemoryKafka& kafka, const engine::Stream& stream,
                          int32_t partition, Tally& tally);

}  // namespace piste::simulator
