#pragma once

#include <absl/time/time.h>

#include <optional>
#include <string>
#include <string_view>

#include <piste/convention.h>

namespace piste::codec {

// Valid until this thread's next call.
const std::string& WriteEventTime(absl::Time time, TimeAs style);
// Any of the styles, as Ruby prints a time, or seconds or microseconds since 1970.
std::optional<absl::Time> ReadEventTime(std::string_view text);

}  // namespace piste::codec
