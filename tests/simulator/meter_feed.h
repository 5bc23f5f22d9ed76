#pragma once

#include <cstdint>

#include "simulator/dice.h"
#include "simulator/meter.h"
#include "testing/memory_kafka.h"

namespace piste::simulator {

// Writes the meter's input, and the topics that it views.
class MeterFeed {
 public:
  // Creates the topics.
  MeterFeed(testing::MemoryKafka& kafka, Dice& dice, int32_t partitions);

  void WriteSome();
  // Brings each partition's clock up to date, so that all falls due soon. If the views' topics have
  // been quiet for long, they must show their last values.
  void WriteLast(bool views_are_fresh);

 private:
  void WriteViews();
  void Write(int32_t partition, const std::optional<std::string>& value, int64_t timestamp_ms);

  testing::MemoryKafka& kafka_;
  Dice& dice_;
  const int32_t partitions_;
  const int keys_;
  int64_t version_ = 0;
};

}  // namespace piste::simulator
