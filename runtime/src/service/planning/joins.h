// The part of a plan that is about views.
#pragma once

#include <absl/status/status.h>

#include "engine/plan.h"

namespace piste::service {

// Finds the views that the plan's processors declare, and registers their topics if the app has
// not.
absl::Status DraftJoins(engine::Plan& plan);

// Once the plan has its topics and its partition counts.
absl::Status CheckViews(const engine::Plan& plan);

}  // namespace piste::service
