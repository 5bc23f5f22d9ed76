#include "engine/claims.h"

#include <algorithm>

#include <piste/codec.h>

#include "errors.h"
#include "state/journal_keys.h"

namespace piste::engine {
namespace {

constexpr std::string_view kClaimPrefix = "claim/";
constexpr std::string_view kJournalPrefix = "journal/";

template <class Stored>
absl::Status Decode(const Record& record, Stored& stored) {
  absl::Status status = Codec<Stored>::Decode(record.value, &stored);
  if (status.ok()) status = state::CheckFormat(stored.format());
  if (status.ok()) return status;
  return absl::FailedPreconditionError(
      fmt::format("offset {} of the claims topic: {}", record.offset, Cause(status)));
}

}  // namespace

std::string ClaimKey(const PartitionId& partition, std::string_view unique_id) {
  return fmt::format("{}{}/{}", kClaimPrefix, partition.ToString(), unique_id);
}

void PushClaim(std::string_view key, const std::string& writer, RecordQueue& records) {
  stored::Claim claim;
  claim.set_format(state::kFormat);
  claim.set_writer(writer);
  records.Push({.key = key, .value = claim.SerializeAsString()});
}

void PushJournalIdentity(const PartitionId& partition, const std::string& journal_id,
                         int32_t partitions, RecordQueue& records) {
  stored::JournalIdentity identity;
  identity.set_format(state::kFormat);
  identity.set_processor(partition.processor);
  identity.set_partition(partition.number);
  identity.set_journal_id(journal_id);
  identity.set_partitions(partitions);
  records.Push({.key = fmt::format("{}{}", kJournalPrefix, partition.ToString()),
                .value = identity.SerializeAsString()});
}

absl::Status Claims::Apply(const Record& record) {
  const std::string key(record.key);
  if (key.starts_with(kClaimPrefix) && IsNull(record.value)) {
    live_.erase(key);
  } else if (key.starts_with(kClaimPrefix)) {
    stored::Claim claim;
    PISTE_RETURN_IF_ERROR(Decode(record, claim));
    live_.insert({key, {key, claim.writer(), record.offset}});
  } else if (key.starts_with(kJournalPrefix) && IsNull(record.value)) {
    std::erase_if(journals_, [&](const auto& journal) {
      return journal.first.ToString() == record.key.substr(kJournalPrefix.size());
    });
  } else if (key.starts_with(kJournalPrefix)) {
    stored::JournalIdentity identity;
    PISTE_RETURN_IF_ERROR(Decode(record, identity));
    journals_[{identity.processor(), identity.partition()}] = identity;
  }
  return absl::OkStatus();
}

std::vector<Claims::Live> Claims::LiveOn(const PartitionId& partition) const {
  const std::string prefix = ClaimKey(partition, "");
  std::vector<Live> found;
  for (auto it = live_.lower_bound(prefix); it != live_.end() && it->first.starts_with(prefix);
       ++it) {
    found.push_back(it->second);
  }
  std::ranges::sort(found, {}, &Live::offset);
  return found;
}

}  // namespace piste::engine
