#pragma once

#include <absl/status/status.h>

#include <set>
#include <string>

#include "engine/plan.h"
#include "service/blueprint.h"

namespace piste::service {

// That each setting events.<topic>.<part> is for registered events.
absl::Status CheckEventSettings(const Blueprint& blueprint);

// Checks how the plan's processors use events, and adds what replies and error events need.
absl::Status DraftEvents(const Blueprint& blueprint, engine::Plan& plan);

// Adds the topics that Events::AndAllOthers asks for to the processors' inputs.
absl::Status AddUndeclaredInputs(engine::Catalog& catalog, engine::Plan& plan);
// Those that it would add. None if Kafka does not answer.
std::set<std::string> UndeclaredInputs(engine::Catalog& catalog, const engine::Plan& plan);

// As PrepareToWrite, for events.
absl::Status PrepareToWriteEvents(const engine::Plan& plan);

}  // namespace piste::service
