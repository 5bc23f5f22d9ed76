#include "engine/skips.h"

#include "errors.h"

namespace piste::engine {

std::string SkipCommand(const std::string& app, const Place& place) {
  return fmt::format("piste skip {} --processor {} --partition {} --offset {}", app,
                     place.processor, place.partition.partition, place.offset);
}

bool Skips::Allows(const Place& place) const {
  const std::lock_guard lock(mutex_);
  return plan_.policy.skips.contains(place) || allowed_.contains(place);
}

void Skips::Allow(const std::set<Place>& places) {
  const std::lock_guard lock(mutex_);
  allowed_.insert(places.begin(), places.end());
}

std::string Skips::Offer(const Place& place) {
  const std::lock_guard lock(mutex_);
  offers_.insert_or_assign({place.processor, place.partition.partition}, place);
  return fmt::format("`{}`, or a restart with --set skip={}", SkipCommand(plan_.app, place),
                     place.ToString());
}

std::optional<Place> Skips::OfferedBy(const PartitionId& partition,
                                      const absl::Status& error) const {
  const std::lock_guard lock(mutex_);
  const auto offer = offers_.find(partition);
  if (offer == offers_.end() || !Cause(error).ends_with(offer->second.ToString()))
    return std::nullopt;
  return offer->second;
}

}  // namespace piste::engine
