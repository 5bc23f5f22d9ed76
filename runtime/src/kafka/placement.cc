#include "kafka/placement.h"

#include <algorithm>
#include <array>
#include <span>

namespace piste::kafka {
namespace {

// What is placed is a second copy, so it is only a part of a large transaction. Small records are
// bounded by their count, to stay in the CPU's cache. Large ones need the bytes, as each round
// waits for the brokers.
constexpr size_t kLeastRecords = 48'000;
constexpr size_t kRecordsPerPartition = 750;
constexpr size_t kBytesPerPartition = size_t{1} << 20;
constexpr size_t kMostBytes = size_t{8} << 20;
constexpr size_t kRecordsPerKeylessTurn = 256;

}  // namespace

std::vector<engine::Write*> Placement::Refill(
    engine::Transaction& writes, const std::map<std::string, int32_t>& partition_counts) {
  for (const auto& [to, records] : writes) {
    if (to.partition != engine::Write::kByKey) continue;
    std::vector<engine::Write>& placed = topics_[to.topic];
    while (std::ssize(placed) < partition_counts.at(to.topic))
      placed.push_back({{to.topic, static_cast<int32_t>(placed.size())}});
  }
  std::vector<engine::Write*> waiting;
  for (auto& [topic, placed] : topics_) {
    RefillTopic(writes, placed);
    for (engine::Write& write : placed) {
      if (!write.records.empty()) waiting.push_back(&write);
    }
  }
  return waiting;
}

void Placement::RefillTopic(engine::Transaction& writes, std::vector<engine::Write>& placed) {
  const engine::TopicPartition by_key{placed.front().to.topic, engine::Write::kByKey};
  const auto partitions = static_cast<int32_t>(placed.size());
  const size_t most_records = std::max(kLeastRecords, partitions * kRecordsPerPartition);
  const size_t most_bytes = std::min(kMostBytes, partitions * kBytesPerPartition);
  size_t count = 0;
  size_t bytes = 0;
  for (const engine::Write& write : placed) bytes += write.records.bytes();

  std::array<engine::Record, kRecordsPerKeylessTurn> room;
  for (auto& [to, records] : writes) {
    if (to != by_key) continue;
    while (!records.empty() && count < most_records && bytes < most_bytes) {
      const std::span<const engine::Record> some = records.Peek(room);
      keyless_turn_ = (keyless_turn_ + 1) % partitions;
      for (const engine::Record& record : some) {
        const int32_t partition = engine::IsNull(record.key)
                                      ? keyless_turn_
                                      : PartitionOf(partitioner_, record.key, partitions);
        placed[partition].records.Push(record);
      }
      const size_t before = records.bytes();
      records.Pop(some);
      count += some.size();
      bytes += before - records.bytes();
    }
  }
}

bool Placement::empty() const {
  return std::ranges::all_of(topics_, [](const auto& topic) {
    return std::ranges::all_of(topic.second, &engine::RecordQueue::empty, &engine::Write::records);
  });
}

}  // namespace piste::kafka
