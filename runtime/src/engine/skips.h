#pragma once

#include <absl/status/status.h>

#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "engine/plan.h"

namespace piste::engine {

// The command that passes over the place.
std::string SkipCommand(const std::string& app, const Place& place);

// The places at which a failure does not stop a partition: those of the setting `skip`, and those
// that `piste skip` has put in the claims topic. Any thread may call it.
class Skips {
 public:
  explicit Skips(const Plan& plan) : plan_(plan) {}

  bool Allows(const Place& place) const;
  void Allow(const std::set<Place>& places);

  // For the error with which a partition is to stop: how to pass over the place.
  std::string Offer(const Place& place);
  // The place that this error has offered to pass over, if any.
  std::optional<Place> OfferedBy(const PartitionId& partition, const absl::Status& error) const;

 private:
  const Plan& plan_;
  mutable std::mutex mutex_;
  std::set<Place> allowed_;
  std::map<PartitionId, Place> offers_;
};

}  // namespace piste::engine
