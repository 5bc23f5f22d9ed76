// Settings from the command line, the environment and a file.
#pragma once

#include <absl/status/status.h>

#include <string>
#include <vector>

#include "service/settings/settings.h"

namespace piste::service {

// A client, such as a producer or the piste command, has no verbs.
enum class Program { kApp, kClient };

// Applies the file, then the environment, then the flags. If --help or -v is among the flags, it
// fails, and `help` gets the text to show.
absl::Status Configure(Program program, const std::vector<std::string>& flags, Settings& settings,
                       std::string& help);

// The same for an app, whatever the environment holds.
absl::Status ApplyFlags(const std::vector<std::string>& flags, Settings& settings,
                        std::string& help);

absl::Status ApplyEnvironment(Settings& settings);

// Such as PISTE_LOG_LEVEL.
std::string VariableOf(const Setting& setting);

}  // namespace piste::service
