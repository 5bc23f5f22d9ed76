#pragma once

#include <functional>
#include <map>
#include <string>

#include <piste/app.h>

#include "errors.h"
#include "service/planning/blueprint.h"
#include "unit/open_app.h"

namespace piste::simulator {

using Wire = std::function<void(App&)>;
using Settings = std::map<std::string, std::string>;

// Does what App::Start does before the engine runs, for an app named "app".
inline absl::StatusOr<engine::Plan> MakePlan(engine::Catalog& catalog, const Wire& wire,
                                             const Settings& settings = {}) {
  test::OpenApp app("app");
  for (const auto& [key, value] : settings) {
    PISTE_RETURN_IF_ERROR(service::Apply(key, value, app.blueprint().settings));
  }
  wire(app);
  absl::StatusOr<engine::Plan> plan = service::Draft(app.blueprint());
  if (plan.ok()) PISTE_RETURN_IF_ERROR(service::Provision(catalog, *plan));
  return plan;
}

}  // namespace piste::simulator
