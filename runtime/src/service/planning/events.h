#pragma once

#include <absl/status/status.h>

#include "engine/plan.h"
#include "service/planning/blueprint.h"

namespace piste::service {

// That each setting events.<topic>.<part> is for registered events.
absl::Status CheckEventSettings(const Blueprint& blueprint);

// Checks how the plan's processors use events, and adds what replies and error events need.
absl::Status DraftEvents(const Blueprint& blueprint, engine::Plan& plan);

// As PrepareToWrite, for the events that no processor reads.
absl::Status PrepareToWriteEvents(const engine::Plan& plan);

}  // namespace piste::service
