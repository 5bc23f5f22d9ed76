#pragma once

#include <absl/time/time.h>

#include <optional>
#include <string>

#include <piste/convention.h>

namespace piste::codec {

std::string WriteEventTime(absl::Time time, TimeAs style);
// Any of the styles, as Ruby prints a time, or seconds or microseconds since 1970.
std::optional<absl::Time> ReadEventTime(const std::string& text);

}  // namespace piste::codec
