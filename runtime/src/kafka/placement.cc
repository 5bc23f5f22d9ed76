#include "kafka/placement.h"

#include <algorithm>
#include <array>
#include <span>

namespace piste::kafka {
namespace {

// What is placed is a second copy, so it is only a part of a large transaction.
constexpr size_t kLeastPlacedBytes = size_t{1} << 20;
constexpr size_t kPlacedBytesPerPartition = size_t{16} << 10;
constexpr size_t kRecordsPerKeylessTurn = 256;

}  // namespace

void Placement::Take(engine::Write& write, int32_t partitions) {
  std::vector<engine::Write>& placed = topics_[write.to.topic];
  for (auto number = static_cast<int32_t>(placed.size()); number < partitions; ++number)
    placed.push_back({{write.to.topic, number}});
  const size_t most_bytes = std::max(kLeastPlacedBytes, partitions * kPlacedBytesPerPartition);
  size_t bytes = 0;
  for (const engine::Write& each : placed) bytes += each.records.bytes();

  std::array<engine::Record, kRecordsPerKeylessTurn> room;
  while (!write.records.empty() && bytes < most_bytes) {
    const std::span<const engine::Record> records = write.records.Peek(room);
    keyless_turn_ = (keyless_turn_ + 1) % partitions;
    for (const engine::Record& record : records) {
      const int32_t partition = engine::IsNull(record.key)
                                    ? keyless_turn_
                                    : PartitionOf(partitioner_, record.key, partitions);
      placed[partition].records.Push(record);
    }
    bytes += write.records.bytes();
    write.records.Pop(records);
    bytes -= write.records.bytes();
  }
}

std::vector<engine::Write*> Placement::Waiting() {
  std::vector<engine::Write*> waiting;
  for (auto& [topic, placed] : topics_) {
    for (engine::Write& write : placed) {
      if (!write.records.empty()) waiting.push_back(&write);
    }
  }
  return waiting;
}

}  // namespace piste::kafka
