#pragma once

#include <absl/status/statusor.h>

#include <optional>

#include "engine/plan.h"
#include "kafka/admin.h"

namespace piste::service {

using NewPlan = absl::StatusOr<std::optional<engine::Plan>>;

// Provisions the `draft` anew, if the inputs or the views are no longer as the `running` plan has
// them. An outage gives no plan and no error.
NewPlan PlanForGrowth(kafka::Admin& admin, const engine::Plan& running, const engine::Plan& draft);

}  // namespace piste::service
