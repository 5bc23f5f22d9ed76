#pragma once

#include <string>

#include "engine/plan.h"

namespace piste::service {

// Logs to stderr, one line for each message whatever text it holds.
engine::Report LogToStderr(engine::Severity least);

}  // namespace piste::service
