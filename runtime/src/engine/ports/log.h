// What the engine needs of Kafka. No call blocks.
#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>

#include <compare>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/ports/reply.h"
#include "state/record_queue.h"

namespace piste::engine {

using internal::IsNull;
using internal::Record;
using state::RecordQueue;

struct TopicPartition {
  std::string topic;
  int32_t partition;

  auto operator<=>(const TopicPartition&) const = default;
};

using Offsets = std::map<TopicPartition, int64_t>;

struct Extent {
  int64_t begin;
  int64_t end;  // The high watermark: it counts markers and open transactions.
};

// Where the committed records of one partition arrive, between the engine's steps, until the inbox
// is destroyed.
struct Inbox {
  virtual ~Inbox() = default;

  RecordQueue records;
  // Every committed record before this offset has arrived. It moves over markers and aborted
  // records at the latest when the end is reached.
  int64_t next_offset = 0;
  // About how many offsets lie beyond. It is 0 only if none could be read at the last look.
  int64_t unread = INT64_MAX;
  // After an error nothing more arrives. Aborted only asks for a new inbox.
  absl::Status error;
};

enum class Headers { kRead, kLeftOut };

struct Write {
  static constexpr int32_t kByKey = -1;

  TopicPartition to;
  RecordQueue records;
};

// Each write keeps its order, and so do the writes to one given partition. Those by key may mingle.
using Transaction = std::vector<Write>;
// For each write to a given partition, the offset of its last record; kNoOffset if it is not known.
using Receipt = std::vector<int64_t>;

// Whether asking again may help. An adapter has tried for a while before it gives such an error, so
// the engine asks again at once.
inline bool IsTransient(const absl::Status& status) { return absl::IsUnavailable(status); }

class Log {
 public:
  virtual ~Log() = default;

  // Initialises a transactional id, and makes it the one that commits.
  virtual Reply<> OpenWriter(const std::string& writer) = 0;
  // One at a time. After an error the outcome is unknown, and the writer must not be used again.
  virtual Reply<absl::StatusOr<Receipt>> Commit(Transaction transaction) = 0;
  // On success, the writer's open transaction has ended and no later one can commit.
  virtual Reply<> Fence(const std::string& writer) = 0;

  // Writes outside any transaction, in the order of the calls. Gives the last record's offset.
  virtual Reply<absl::StatusOr<int64_t>> Append(Write write) = 0;

  virtual Reply<absl::StatusOr<Extent>> Measure(const TopicPartition& partition) = 0;
  // Reads an input for a processor, which has one inbox at a time for a partition.
  virtual std::unique_ptr<Inbox> ReadInput(const std::string& processor,
                                           const TopicPartition& partition, int64_t from,
                                           Headers headers) = 0;
  // Reads one of piste's own topics, without waiting behind any input.
  virtual std::unique_ptr<Inbox> ReadInternal(const TopicPartition& partition, int64_t from,
                                              Headers headers) = 0;

  // Sets a consumer group's offsets.
  virtual Reply<> CopyOffsets(const std::string& group, Offsets offsets) = 0;
  // Those of the group's offsets that something other than CopyOffsets has set last.
  virtual Reply<absl::StatusOr<Offsets>> ReadForeignOffsets(
      const std::string& group, std::vector<TopicPartition> partitions) = 0;
};

}  // namespace piste::engine
