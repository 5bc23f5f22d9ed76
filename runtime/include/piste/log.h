// Taking piste's messages into a log of your own.
#pragma once

#include <functional>
#include <string_view>

namespace piste {

enum class Severity { kInfo, kWarning, kError };

// Gets each message of `log.level` or above, as one line with no control characters. It is called
// on piste's threads, one call at a time, and never after its App or Producer is destroyed.
using Logger = std::function<void(Severity, std::string_view message)>;

}  // namespace piste
