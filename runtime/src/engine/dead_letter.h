#pragma once

#include <absl/status/status.h>

#include <cstddef>
#include <string>

#include "engine/plan.h"

namespace piste::engine {

// What a dead letter may have more than its record.
inline constexpr size_t kDeadLetterExtraBytes = size_t{4} << 10;

// The record's headers, and after them those that say where it came from and why it failed.
// docs/formats.md is the reference.
std::string DeadLetterHeaders(const Place& place, const Record& record, const absl::Status& cause);

}  // namespace piste::engine
