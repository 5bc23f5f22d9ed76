#include "engine/task/skips.h"

#include "errors.h"

namespace piste::engine {

std::string SkipCommand(const std::string& app, const Place& place) {
  return fmt::format("piste skip {} --processor {} --partition {} --offset {}", app,
                     place.processor, place.partition.partition, place.offset);
}

bool Skips::Passes(const Obstacle& obstacle) const {
  const Place& place = obstacle.place;
  const std::lock_guard lock(mutex_);
  const auto allowed = allowed_.find({place.processor, place.partition.partition});
  return (plan_.policy.skips.contains(place) && (obstacle.loss || !spent_.contains(place))) ||
         (allowed != allowed_.end() && allowed->second.contains(obstacle));
}

void Skips::Allow(const RecordedSkips& recorded) {
  const std::lock_guard lock(mutex_);
  allowed_[recorded.partition] = recorded.obstacles;
}

std::vector<Place> Skips::ForgetLossesBefore(const Place& place) {
  const std::lock_guard lock(mutex_);
  std::vector<Place> spent;
  std::erase_if(allowed_[{place.processor, place.partition.partition}], [&](const Obstacle& skip) {
    const bool is_spent =
        skip.loss && skip.place.partition == place.partition && skip.place < place;
    if (is_spent) spent.push_back(skip.place);
    return is_spent;
  });
  return spent;
}

std::vector<Place> Skips::OutdatedBy(const Place& loss) const {
  const std::lock_guard lock(mutex_);
  const auto allowed = allowed_.find({loss.processor, loss.partition.partition});
  if (allowed == allowed_.end() || !plan_.policy.skips.contains(loss)) return {};
  std::vector<Place> outdated;
  for (const Obstacle& skip : allowed->second) {
    if (!skip.loss && skip.place.partition == loss.partition) outdated.push_back(skip.place);
  }
  return outdated;
}

void Skips::ForgetOutdatedBy(const Place& loss) {
  const std::vector<Place> outdated = OutdatedBy(loss);
  const std::lock_guard lock(mutex_);
  spent_.insert(loss);
  for (const Place& place : outdated)
    allowed_[{place.processor, place.partition.partition}].erase({place});
}

std::string Skips::OfferToPass(const Obstacle& obstacle) {
  const Place& place = obstacle.place;
  const std::lock_guard lock(mutex_);
  offers_.insert_or_assign({place.processor, place.partition.partition}, obstacle);
  return fmt::format("`{}`, or a restart with --set skip={}", SkipCommand(plan_.app, place),
                     place.ToString());
}

std::optional<Obstacle> Skips::OfferedBy(const PartitionId& partition,
                                         const absl::Status& error) const {
  const std::lock_guard lock(mutex_);
  const auto offer = offers_.find(partition);
  if (offer == offers_.end() || !Cause(error).ends_with(offer->second.place.ToString()))
    return std::nullopt;
  return offer->second;
}

}  // namespace piste::engine
