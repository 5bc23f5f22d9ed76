#pragma once

#include <absl/status/status.h>

#include <optional>
#include <string>

#include "service/settings/settings.h"

namespace piste::service {

// Applies a YAML file's settings, and then those in the section of one of its environments.
absl::Status ApplyConfigFile(const std::string& path, const std::optional<std::string>& environment,
                             Settings& settings);

}  // namespace piste::service
