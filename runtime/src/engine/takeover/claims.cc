#include "engine/takeover/claims.h"

#include <algorithm>

#include <piste/codec.h>

#include "errors.h"
#include "state/journal_keys.h"

namespace piste::engine {
namespace {

constexpr std::string_view kClaimPrefix = "claim/";
constexpr std::string_view kJournalPrefix = "journal/";
constexpr std::string_view kStopPrefix = "stop/";
constexpr std::string_view kSkipPrefix = "skip/";
constexpr std::string_view kRetiredPrefix = "retired/";
constexpr size_t kMaxStopCauseBytes = 4096;

template <class Stored>
absl::Status Decode(const Record& record, Stored& stored) {
  absl::Status status = Codec<Stored>::Decode(record.value, &stored);
  if (status.ok()) status = state::CheckFormat(stored.format());
  if (status.ok()) return status;
  return absl::FailedPreconditionError(
      fmt::format("offset {} of the claims topic: {}", record.offset, Cause(status)));
}

template <class Stored>
absl::Status Keep(const Record& record, std::map<std::string, Stored>& by_key) {
  const std::string key(record.key);
  if (!IsNull(record.value)) return Decode(record, by_key[key]);
  by_key.erase(key);
  return absl::OkStatus();
}

template <class Stored>
const Stored* Find(const std::map<std::string, Stored>& by_key, const std::string& key) {
  const auto found = by_key.find(key);
  return found != by_key.end() ? &found->second : nullptr;
}

template <class Stored>
Stored About(const PartitionId& partition, const std::optional<Obstacle>& obstacle,
             int64_t time_ms) {
  Stored stored;
  stored.set_format(state::kFormat);
  stored.set_processor(partition.processor);
  stored.set_partition(partition.number);
  stored.set_time_ms(time_ms);
  if (obstacle) {
    stored.mutable_place()->set_topic(obstacle->place.partition.topic);
    stored.mutable_place()->set_offset(obstacle->place.offset);
    stored.mutable_place()->set_loss(obstacle->loss);
  }
  return stored;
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
  records.Push({.key = JournalIdentityKey(partition), .value = identity.SerializeAsString()});
}

void PushStop(const PartitionId& partition, const absl::Status& cause,
              const std::optional<Obstacle>& obstacle, int64_t time_ms, RecordQueue& records) {
  auto stop = About<stored::Stop>(partition, obstacle, time_ms);
  stop.set_cause(Cause(cause).substr(0, kMaxStopCauseBytes));
  records.Push({.key = StopKey(partition), .value = stop.SerializeAsString()});
}

void PushSkip(const Obstacle& obstacle, int64_t time_ms, RecordQueue& records) {
  const Place& place = obstacle.place;
  const auto skip =
      About<stored::Skip>({place.processor, place.partition.partition}, obstacle, time_ms);
  records.Push({.key = SkipKey(place), .value = skip.SerializeAsString()});
}

void PushRetirement(stored::Retirement retirement, RecordQueue& records) {
  retirement.set_format(state::kFormat);
  records.Push({.key = RetirementKey(retirement), .value = retirement.SerializeAsString()});
}

std::string JournalIdentityKey(const PartitionId& partition) {
  return fmt::format("{}{}", kJournalPrefix, partition.ToString());
}

std::string StopKey(const PartitionId& partition) {
  return fmt::format("{}{}", kStopPrefix, partition.ToString());
}

std::string SkipKey(const Place& place) {
  return fmt::format("{}{}/{}/{}/{}", kSkipPrefix, place.processor, place.partition.partition,
                     place.partition.topic, place.offset);
}

std::string RetirementKey(const stored::Retirement& retirement) {
  return fmt::format("{}{}/{}/{}", kRetiredPrefix, retirement.processor(), retirement.state(),
                     retirement.input());
}

absl::Status Claims::Apply(const Record& record) {
  const std::string key(record.key);
  if (key.starts_with(kStopPrefix)) return Keep(record, stops_);
  if (key.starts_with(kSkipPrefix)) return Keep(record, skips_);
  if (key.starts_with(kRetiredPrefix)) return Keep(record, retirements_);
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

std::set<std::string> Claims::Processors() const {
  std::set<std::string> names;
  for (const auto& [partition, identity] : journals_) names.insert(partition.processor);
  for (const auto& [key, stop] : stops_) names.insert(stop.processor());
  for (const auto& [key, live] : live_) {
    const std::string rest = key.substr(kClaimPrefix.size());
    names.insert(rest.substr(0, rest.find('/')));
  }
  return names;
}

const stored::Stop* Claims::StopOf(const PartitionId& partition) const {
  return Find(stops_, StopKey(partition));
}

const stored::Retirement* Claims::RetirementOf(const std::string& processor) const {
  stored::Retirement whole;
  whole.set_processor(processor);
  return Find(retirements_, RetirementKey(whole));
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
