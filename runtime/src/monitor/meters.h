#pragma once

#include <absl/status/status.h>

#include <memory>
#include <string>

#include <piste/observation.h>

#include "engine/plan.h"
#include "monitor/picture.h"

namespace prometheus {
class Registry;
}

namespace piste::monitor {

// What /metrics shows. Any thread may call it.
class Meters {
 public:
  // `users` may be null.
  Meters(const engine::Plan& plan, std::shared_ptr<prometheus::Registry> users);
  ~Meters();

  // Refuses a metric of the user's that could be taken for one of piste's.
  absl::Status CheckUsersNames() const;

  void Count(const Observation& observation);
  void Count(const Error& error);
  // In Prometheus's text format.
  std::string Print(const Picture& picture) const;

 private:
  struct Families;

  const std::string app_;
  const std::shared_ptr<const engine::Tallies> tallies_;
  const std::shared_ptr<prometheus::Registry> users_;
  const std::unique_ptr<Families> families_;
};

}  // namespace piste::monitor
