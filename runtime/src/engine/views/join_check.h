// Finding out, from their keys, that joined topics are partitioned by different hashes.
#pragma once

#include <absl/status/status.h>

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/plan.h"

namespace piste::engine {

// What a process has seen of the topics that one processor joins. It refuses them only on proof:
// one key is in different partitions of two topics, or one topic follows a known hash beyond
// coincidence and a key of another does not. Any thread may call it.
class JoinCheck {
 public:
  JoinCheck(const Plan& plan, const Stream& stream);

  // Whether there is anything to check the topic against.
  bool Covers(const std::string& topic) const { return topics_.contains(topic); }
  void Note(const TopicPartition& partition, std::span<const Record> records);
  absl::Status verdict() const {
    return refused_.load(std::memory_order_acquire) ? refusal_ : absl::OkStatus();
  }

 private:
  struct Sighting {
    int32_t partition;
    int64_t offset;
  };
  struct Misfit {
    Sighting seen;
    int32_t expected_partition;
  };
  struct Evidence {
    std::unordered_map<size_t, Sighting> keys;  // By their digests.
    // For each hash, the first key that it would have put elsewhere.
    std::vector<std::optional<Misfit>> misfits;
  };
  // A key of `topic` that belongs in another partition of `other`.
  struct Proof {
    std::string topic;
    std::string other;
    Misfit key;
  };

  std::optional<Proof> NoteKey(const std::string& topic, std::string_view key, Sighting seen);
  std::optional<Proof> FindMisfit() const;
  bool BeyondCoincidence(const Evidence& evidence) const;
  std::string NameHash(const std::string& topic) const;
  absl::Status Refusal(const Proof& proof) const;

  const std::vector<KeyHash>& hashes_;
  const int32_t partitions_;

  std::mutex mutex_;
  std::map<std::string, Evidence> topics_;  // Its keys never change.
  absl::Status refusal_;
  std::atomic<bool> refused_ = false;
};

}  // namespace piste::engine
