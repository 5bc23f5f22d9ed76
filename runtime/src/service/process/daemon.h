// Starting an app in the background, and stopping one by its pid file.
#pragma once

#include <absl/status/statusor.h>

#include <string>

#include "service/settings/settings.h"

namespace piste::service {

// That of -p, or else one in the app's state folder.
absl::StatusOr<std::string> PidFileOf(const Settings& settings);

// Returns when the daemon runs, or with the cause of its failure to start.
absl::Status LaunchDaemon(const Settings& settings, const engine::Report& report);

// Returns when the process has ended. That none is running is no error.
absl::Status StopByPidFile(const Settings& settings, const engine::Report& report);

}  // namespace piste::service
