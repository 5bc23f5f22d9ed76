#pragma once

#include <fmt/core.h>

#include <array>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "state/journal_keys.h"
#include "testing/memory_log.h"

namespace piste::simulator {

using Narrator = std::function<void(const std::string&)>;

inline bool IsStartRecord(const engine::Write& write) {
  std::array<engine::Record, 1> room;
  return write.records.Peek(room).front().key == state::EncodeKey({state::JournalKey::kStart});
}

// Tells in a line what the engine asks of Kafka, if there is a narrator.
class NarratedLog : public testing::MemoryLog {
 public:
  NarratedLog(testing::MemoryKafka& kafka, Narrator narrator)
      : MemoryLog(kafka, kafka::Partitioner::kMurmur2), narrator_(std::move(narrator)) {}

  Reply<> OpenWriter(const std::string& writer) override {
    if (narrator_) narrator_("opens " + writer);
    opened_ = writer;
    return MemoryLog::OpenWriter(writer);
  }

  Reply<absl::StatusOr<engine::Receipt>> Commit(engine::Transaction transaction) override {
    if (narrator_) narrator_("commits " + Summary(transaction));
    return MemoryLog::Commit(std::move(transaction));
  }

  Reply<> Fence(const std::string& writer) override {
    if (narrator_) narrator_("fences " + writer);
    return MemoryLog::Fence(writer);
  }

  Reply<absl::StatusOr<int64_t>> Append(engine::Write write) override {
    if (!narrator_) return MemoryLog::Append(std::move(write));
    engine::Write copy{write.to};
    for (const testing::StoredRecord& record : testing::TakeRecords(write.records)) {
      narrator_((record.value ? "appends " : "removes ") + *record.key);
      copy.records.Push(record.view());
    }
    return MemoryLog::Append(std::move(copy));
  }

  std::unique_ptr<engine::Inbox> ReadInternal(const engine::TopicPartition& partition, int64_t from,
                                              engine::Headers headers) override {
    if (narrator_) narrator_(fmt::format("reads {}/{}", partition.topic, partition.partition));
    return MemoryLog::ReadInternal(partition, from, headers);
  }

  // Only while no request is under way, as it asks by ending a transaction that has not begun.
  bool fenced() { return !opened_.empty() && !kafka_.EndTransaction(opened_, false).ok(); }

 private:
  static std::string Summary(const engine::Transaction& transaction) {
    std::string summary;
    for (const engine::Write& write : transaction) {
      if (!summary.empty()) summary += ", ";
      summary += write.to.partition == engine::Write::kByKey
                     ? "outputs to " + write.to.topic
                     : fmt::format("a {} to {}/{}", IsStartRecord(write) ? "start" : "checkpoint",
                                   write.to.topic, write.to.partition);
    }
    return summary;
  }

  Narrator narrator_;
  std::string opened_;
};

}  // namespace piste::simulator
