#pragma once

#include <piste/log.h>
#include <functional>
#include <string>

namespace piste::engine {

using piste::Severity;
// Takes a line for the log.
using Report = std::function<void(Severity, const std::string&)>;

}  // namespace piste::engine
