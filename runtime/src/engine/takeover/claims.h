// The records of an app's claims topic. docs/formats.md is the reference.
#pragma once

#include <absl/status/status.h>

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "engine/plan.h"
#include "engine/ports/log.h"
#include "engine/ports/ownership.h"
#include "engine/task/skips.h"
#include "piste_claims.pb.h"

namespace piste::engine {

std::string ClaimKey(const PartitionId& partition, std::string_view unique_id);
void PushClaim(std::string_view key, const std::string& writer, RecordQueue& records);
void PushJournalIdentity(const PartitionId& partition, const std::string& journal_id,
                         int32_t partitions, RecordQueue& records);
void PushStop(const PartitionId& partition, const absl::Status& cause,
              const std::optional<Obstacle>& obstacle, int64_t time_ms, RecordQueue& records);
void PushSkip(const Obstacle& obstacle, int64_t time_ms, RecordQueue& records);
void PushRetirement(stored::Retirement retirement, RecordQueue& records);

// For tombstones.
std::string JournalIdentityKey(const PartitionId& partition);
std::string StopKey(const PartitionId& partition);
std::string SkipKey(const Place& place);
std::string RetirementKey(const stored::Retirement& retirement);

// Of a Skip, or of a Stop that has one.
template <class Stored>
Place PlaceIn(const Stored& stored) {
  return {
      stored.processor(), {stored.place().topic(), stored.partition()}, stored.place().offset()};
}

template <class Stored>
Obstacle ObstacleIn(const Stored& stored) {
  return {PlaceIn(stored), stored.place().loss()};
}

// What the topic says, up to some record.
class Claims {
 public:
  struct Live {
    std::string key;
    std::string writer;
    int64_t offset;
  };

  absl::Status Apply(const Record& record);

  // Oldest first.
  std::vector<Live> LiveOn(const PartitionId& partition) const;
  const std::map<PartitionId, stored::JournalIdentity>& journals() const { return journals_; }
  // All that the topic names, but for what it only says is retired.
  std::set<std::string> Processors() const;
  // These two give null if there is none.
  const stored::Stop* StopOf(const PartitionId& partition) const;
  const stored::Retirement* RetirementOf(const std::string& processor) const;

  // By key.
  const std::map<std::string, stored::Stop>& stops() const { return stops_; }
  const std::map<std::string, stored::Skip>& skips() const { return skips_; }
  const std::map<std::string, stored::Retirement>& retirements() const { return retirements_; }

 private:
  std::map<std::string, Live> live_;
  std::map<PartitionId, stored::JournalIdentity> journals_;
  std::map<std::string, stored::Stop> stops_;
  std::map<std::string, stored::Skip> skips_;
  std::map<std::string, stored::Retirement> retirements_;
};

}  // namespace piste::engine
