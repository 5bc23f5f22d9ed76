// Settings from the command line and the environment.
#pragma once

#include <absl/status/status.h>

#include <string>
#include <vector>

#include "service/settings.h"

namespace piste::service {

absl::Status ApplyEnvironment(Settings& settings);

// If --help is among the flags, `help` gets the text to show.
absl::Status ApplyFlags(const std::vector<std::string>& flags, Settings& settings,
                        std::string& help);

}  // namespace piste::service
