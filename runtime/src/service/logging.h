#pragma once

#include <string>

#include "engine/plan.h"
#include "service/settings.h"

namespace piste::service {

// Logs to stderr, one line for each message whatever text it holds.
engine::Report LogToStderr(engine::Severity least);

// The log that the settings ask for. Fails if its file cannot be written.
absl::StatusOr<engine::Report> OpenLog(const Settings& settings);

}  // namespace piste::service
