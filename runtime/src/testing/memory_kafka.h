#pragma once

#include <absl/status/statusor.h>

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "engine/ports/catalog.h"
#include "engine/ports/log.h"
#include "kafka/options.h"

namespace piste::testing {

using engine::Record;
using engine::TopicPartition;

// A record that owns its bytes.
struct StoredRecord {
  static StoredRecord From(const Record& record);
  Record view() const;

  std::optional<std::string> key;
  std::optional<std::string> value;
  std::string packed_headers;
  int64_t offset = internal::kNoOffset;
  int64_t timestamp_ms = internal::kNoTimestamp;
};

// A Kafka cluster in memory, with what makes exactly-once hard: transactions whose markers come
// late, the stable offset, fencing, compaction and retention.
class MemoryKafka final : public engine::Catalog {
 public:
  absl::StatusOr<std::vector<std::string>> List() override;
  absl::StatusOr<engine::Topics> Describe(const std::vector<std::string>& names) override;
  absl::Status Create(const std::vector<engine::OwnTopic>& topics) override;
  absl::Status Grow(const std::string& name, int32_t partitions) override;
  // Does nothing if it exists.
  void CreateTopic(const std::string& name, int32_t partitions,
                   const std::string& cleanup_policy = "delete");
  void MakeCompacted(const std::string& name) { topics_.at(name).cleanup_policy = "compact"; }
  void DeleteTopic(const std::string& name) { topics_.erase(name); }
  // 0 if it does not exist.
  int32_t CountPartitions(const std::string& name) const;
  int32_t PartitionFor(const std::string& topic, std::string_view key,
                       kafka::Partitioner partitioner);

  // The first call for an id lets it write. Any later one fences it.
  void InitWriter(const std::string& writer);
  // In the writer's transaction, which this opens if need be; outside any if `writer` is empty.
  absl::StatusOr<int64_t> Produce(const std::string& writer, const TopicPartition& to,
                                  const Record& record);
  // Decides the outcome. Readers learn it only from the markers.
  absl::Status EndTransaction(const std::string& writer, bool commit);
  void TimeOutTransactions();
  size_t markers_due() const { return markers_due_.size(); }
  void WriteMarker(size_t which);

  absl::StatusOr<engine::Extent> Measure(const TopicPartition& partition) const;
  int64_t StableOffset(const TopicPartition& partition) const;
  // Passes over up to `limit` entries for a read_committed reader. Gives whether it had any news.
  bool Fetch(const TopicPartition& partition, size_t limit, engine::Inbox& inbox,
             engine::Headers headers = engine::Headers::kRead) const;
  std::vector<StoredRecord> Committed(const TopicPartition& partition) const;

  // Cleans below `end`, or the stable offset if that is less. Tombstones go too if they are below
  // `expired_below`. A cleaner replaces one segment after another, and may have `reached` only
  // some.
  void Compact(const TopicPartition& partition, int64_t end, int64_t expired_below = 0,
               int64_t reached = INT64_MAX);
  void DeleteRecordsBefore(const TopicPartition& partition, int64_t offset);

  std::map<std::string, engine::Offsets> group_offsets;
  // Those that another program has set since.
  std::map<std::string, engine::Offsets> foreign_offsets;
  // The timestamp of records that come with none.
  int64_t now_ms = 1;

 private:
  struct Transaction {
    bool committed = false;
    std::set<TopicPartition> partitions;
  };
  struct Entry {
    StoredRecord record;
    std::shared_ptr<const Transaction> transaction;

    bool visible() const { return transaction == nullptr || transaction->committed; }
  };
  struct Partition {
    std::vector<Entry> entries;  // Markers take an offset, but have no entry.
    engine::Extent extent{};
    std::map<std::string, int64_t> open_since;  // By writer.
  };
  struct Topic {
    std::string cleanup_policy;
    std::vector<Partition> partitions;
    int32_t keyless_records = 0;
  };
  struct Writer {
    bool fenced = false;
    std::shared_ptr<Transaction> open;
  };

  const Partition* Find(const TopicPartition& partition) const;
  Partition* Find(const TopicPartition& partition);
  void WriteMarkersOf(const std::string& writer);

  std::map<std::string, Topic> topics_;
  std::map<std::string, Writer> writers_;
  std::vector<std::pair<std::string, TopicPartition>> markers_due_;
};

}  // namespace piste::testing
