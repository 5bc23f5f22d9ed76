// Logs that each break one rule of the protocol, to show that the simulator can fail.
#pragma once

#include <memory>
#include <string_view>

#include "simulator/narrated_log.h"

namespace piste::simulator {

using MakeLog = std::unique_ptr<NarratedLog> (*)(testing::MemoryKafka&, const Narrator&);

std::unique_ptr<NarratedLog> MakeSoundLog(testing::MemoryKafka& kafka, const Narrator& narrator);
// Null if there is no such bug.
MakeLog PlantedBug(std::string_view name);

}  // namespace piste::simulator
