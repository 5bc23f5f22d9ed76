#pragma once

#include <absl/status/status.h>

#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "engine/plan.h"

namespace piste::engine {

// The command that passes over the place.
std::string SkipCommand(const std::string& app, const Place& place);

// What has stopped a partition. To pass over one record is no consent to lose all that follow it,
// nor the other way round.
struct Obstacle {
  Place place;
  // The input is gone from there on. If not, the record there fails.
  bool loss = false;

  auto operator<=>(const Obstacle&) const = default;
};

// All that the claims topic lets a partition pass over.
struct RecordedSkips {
  PartitionId partition;
  std::set<Obstacle> obstacles;
};

// The places at which a failure does not stop a partition: those of the setting `skip`, and those
// that `piste skip` has put in the claims topic. Any thread may call it.
class Skips {
 public:
  explicit Skips(const Plan& plan) : plan_(plan) {}

  bool Allows(const Place& place) const { return Passes({place}); }
  bool AllowsLoss(const Place& place) const { return Passes({place, /*loss=*/true}); }
  // In place of the partition's earlier ones, which a command may have withdrawn.
  void Allow(const RecordedSkips& recorded);
  // Gives those of that input that were on record.
  std::vector<Place> ForgetLossesBefore(const Place& place);

  // A topic that is made again has other records at the old offsets. `piste skip` withdraws their
  // skips as it records the `loss`. These are left to withdraw if the setting passes it.
  std::vector<Place> OutdatedBy(const Place& loss) const;
  // Those, and the `loss` itself, pass over no record from now on.
  void ForgetOutdatedBy(const Place& loss);

  // For the error with which a partition is to stop: how to pass over the place.
  std::string Offer(const Place& place) { return OfferToPass({place}); }
  std::string OfferLoss(const Place& place) { return OfferToPass({place, /*loss=*/true}); }
  // What this error has offered to pass over, if any.
  std::optional<Obstacle> OfferedBy(const PartitionId& partition, const absl::Status& error) const;

 private:
  bool Passes(const Obstacle& obstacle) const;
  std::string OfferToPass(const Obstacle& obstacle);

  const Plan& plan_;
  mutable std::mutex mutex_;
  std::map<PartitionId, std::set<Obstacle>> allowed_;
  std::set<Place> spent_;  // Of the setting's places, those that have let a new topic in.
  std::map<PartitionId, Obstacle> offers_;
};

}  // namespace piste::engine
