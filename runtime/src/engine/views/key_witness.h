#pragma once

#include <absl/status/status.h>
#include <cstdint>
#include <span>
#include <string>
#include "engine/views/join_check.h"
#include "engine/world.h"

namespace piste::engine {

// Shows one partition's keys to its processor's check: all of the first ones, and later so few that
// it costs nothing.
class KeyWitness {
 public:
  KeyWitness(const World& world, const std::string& processor, TopicPartition partition);

  // Records may be shown again. They count once.
  void Examine(std::span<const Record> records) {
    if (Due()) Show(records);
  }
  void Examine(const RecordQueue& queue) {
    if (!queue.empty() && Due()) Show(queue);
  }
  absl::Status verdict() const { return check_ != nullptr ? check_->verdict() : absl::OkStatus(); }

 private:
  bool Due();
  void Show(const RecordQueue& queue);
  void Show(std::span<const Record> records);

  JoinCheck* check_;  // Null if the topic is not joined.
  TopicPartition partition_;
  size_t allowance_;
  uint32_t batches_passed_ = 0;
  int64_t next_offset_ = 0;
};

}  // namespace piste::engine
