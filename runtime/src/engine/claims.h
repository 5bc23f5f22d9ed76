// The records of an app's claims topic. docs/formats.md is the reference.
#pragma once

#include <absl/status/status.h>

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "engine/log.h"
#include "engine/ownership.h"
#include "piste_claims.pb.h"

namespace piste::engine {

std::string ClaimKey(const PartitionId& partition, std::string_view unique_id);
void PushClaim(std::string_view key, const std::string& writer, RecordQueue& records);
void PushJournalIdentity(const PartitionId& partition, const std::string& journal_id,
                         int32_t partitions, RecordQueue& records);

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

 private:
  std::map<std::string, Live> live_;
  std::map<PartitionId, stored::JournalIdentity> journals_;
};

}  // namespace piste::engine
