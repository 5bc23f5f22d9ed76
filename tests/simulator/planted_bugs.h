// Adapters that each break one rule of the protocol, to show that the simulator can fail.
#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "simulator/narrated_log.h"
#include "testing/memory_disk.h"

namespace piste::simulator {

struct Adapters {
  std::unique_ptr<NarratedLog> (*make_log)(testing::MemoryKafka&, const Narrator&);
  std::unique_ptr<testing::MemoryDisk> (*make_disk)(testing::MemoryFiles&,
                                                    const testing::MemoryKafka&);

  bool operator==(const Adapters&) const = default;
};

Adapters SoundAdapters();
// Nothing if there is no such bug.
std::optional<Adapters> PlantedBug(std::string_view name);

}  // namespace piste::simulator
