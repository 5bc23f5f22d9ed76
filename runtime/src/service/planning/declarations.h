// The checks that an App and a Producer share.
#pragma once

#include <absl/status/status.h>

#include <string>

#include "service/planning/blueprint.h"

namespace piste::service {

// Of the flags, the name and the topics. It needs no server.
absl::Status CheckDeclarations(const Blueprint& blueprint);

absl::Status CheckExists(const std::string& topic, const engine::Topics& existing);

}  // namespace piste::service
