#include "engine/takeover/takeover.h"

#include <algorithm>
#include <utility>

#include "engine/takeover/retirement.h"
#include "errors.h"

namespace piste::engine {

Takeover::Takeover(const World& world, const Writer& writer,
                   std::map<PartitionId, std::string> keys)
    : world_(world), writer_(writer), keys_(std::move(keys)) {
  Write write{world_.plan.claims};
  for (const auto& [partition, key] : keys_) PushClaim(key, writer_.id(), write.records);
  append_ = world_.log.Append(std::move(write));
}

absl::StatusOr<bool> Takeover::Advance(bool leased) {
  Stage before;
  do {
    before = stage_;
    PISTE_RETURN_IF_ERROR(Step(leased));
  } while (stage_ != before);
  return stage_ == Stage::kComplete;
}

Provenance Takeover::ProvenanceOf(const PartitionId& partition) const {
  Provenance provenance;
  provenance.skips.partition = partition;
  const auto& journals = claims_.journals();
  for (auto it = journals.lower_bound({partition.processor, 0});
       it != journals.end() && it->first.processor == partition.processor; ++it) {
    if (it->first == partition) provenance.journal_id = it->second.journal_id();
    if (it->second.partitions() <= partition.number) provenance.added_later = true;
  }
  provenance.was_stopped = claims_.StopOf(partition) != nullptr;
  for (const auto& [key, skip] : claims_.skips()) {
    if (PartitionId{skip.processor(), skip.partition()} == partition)
      provenance.skips.obstacles.insert(ObstacleIn(skip));
  }
  return provenance;
}

absl::Status Takeover::Step(bool leased) {
  switch (stage_) {
    case Stage::kAppending:
      if (append_.ready()) {
        PISTE_ASSIGN_OR_RETURN(own_offset_, append_.Take());
        scan_.emplace(world_.log, world_.plan.claims, 0, Headers::kLeftOut);
        stage_ = Stage::kReading;
      }
      break;
    case Stage::kReading:
      return ReadClaims();
    case Stage::kRead:
      if (leased) return FenceEarlierWriters();
      break;
    case Stage::kFencing:
      return RemoveOnceFenced();
    case Stage::kRemoving:
      if (append_.ready()) {
        PISTE_RETURN_IF_ERROR(append_.Take().status());
        stage_ = Stage::kComplete;
      }
      break;
    case Stage::kComplete:
      break;
  }
  return absl::OkStatus();
}

absl::Status Takeover::ReadClaims() {
  absl::Status applied;
  const absl::StatusOr<bool> complete =
      scan_->Advance(own_offset_, [&](std::span<const Record> records) {
        for (const Record& record : records) applied.Update(claims_.Apply(record));
      });
  PISTE_RETURN_IF_ERROR(applied);
  if (absl::IsDataLoss(complete.status())) return absl::UnavailableError(Cause(complete.status()));
  if (!complete.value_or(false)) return complete.status();
  scan_.reset();
  stage_ = Stage::kRead;
  std::vector<PartitionId> partitions;
  partitions.reserve(keys_.size());
  for (const auto& [partition, key] : keys_) partitions.push_back(partition);
  return RefuseWiring(world_.plan, claims_, partitions);
}

absl::Status Takeover::FenceEarlierWriters() {
  for (const auto& [partition, own_key] : keys_) {
    const std::vector<Claims::Live> live = claims_.LiveOn(partition);
    const auto own = std::ranges::find(live, own_key, &Claims::Live::key);
    if (own == live.end()) {
      return absl::UnavailableError(
          fmt::format("another owner has taken {}", partition.ToString()));
    }
    for (auto earlier = live.begin(); earlier != own; ++earlier) {
      tombstones_.Push({.key = earlier->key});
      if (!writer_.Accounts(earlier->writer) && !fences_.contains(earlier->writer)) {
        fences_[earlier->writer] = world_.log.Fence(earlier->writer);
      }
    }
  }
  stage_ = tombstones_.empty() ? Stage::kComplete : Stage::kFencing;
  return absl::OkStatus();
}

// A claim is all that tells a later taker whom to fence, so none goes before every fence holds.
absl::Status Takeover::RemoveOnceFenced() {
  while (!fences_.empty()) {
    Reply<>& fence = fences_.begin()->second;
    if (!fence.ready()) return absl::OkStatus();
    PISTE_RETURN_IF_ERROR(fence.Take());
    fences_.erase(fences_.begin());
  }
  append_ = world_.log.Append({world_.plan.claims, std::move(tombstones_)});
  stage_ = Stage::kRemoving;
  return absl::OkStatus();
}

}  // namespace piste::engine
