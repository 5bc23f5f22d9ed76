// What an app needs of Kafka while it starts, before the engine runs. These calls block.
#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace piste::engine {

struct TopicFacts {
  bool compacted() const { return cleanup_policy.find("compact") != std::string::npos; }

  int32_t partitions = 0;
  // For the key, the value and the headers together.
  size_t max_record_bytes = 0;
  // Empty if the client may not read the topic's settings.
  std::string cleanup_policy;
  // How far a record's timestamp may be from the broker's clock.
  int64_t max_ahead_ms = INT64_MAX;
  int64_t max_behind_ms = INT64_MAX;
};

using Topics = std::map<std::string, TopicFacts>;

// A topic that piste creates.
struct OwnTopic {
  std::string name;
  int32_t partitions;
  // The newest segment is never compacted, so this bounds the waste that each takeover reads.
  size_t segment_bytes;
  // If not, it keeps every record for ever.
  bool compacted = true;
  // It must take records of this size, even if they are unusually large.
  size_t record_bytes = 0;
  // How long a tombstone is kept, and a segment is written to. 0 leaves both to the cluster.
  int64_t forget_after_ms = 0;
};

class Catalog {
 public:
  virtual ~Catalog() = default;

  // All topics that the client may see.
  virtual absl::StatusOr<std::vector<std::string>> List() = 0;
  // Leaves out the topics that do not exist.
  virtual absl::StatusOr<Topics> Describe(const std::vector<std::string>& names) = 0;
  // These two succeed too if another process has just done the same. They return when Describe
  // shows the change.
  virtual absl::Status Create(const std::vector<OwnTopic>& topics) = 0;
  virtual absl::Status Grow(const std::string& name, int32_t partitions) = 0;
};

}  // namespace piste::engine
