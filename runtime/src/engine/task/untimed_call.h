#pragma once

#include <absl/status/status.h>
#include "engine/task/call.h"
#include "engine/task/inputs.h"
#include "engine/task/partition_clock.h"
#include "errors.h"

namespace piste::engine {

// Decodes a record and processes it, for a processor that has no clock and no rows to put back.
inline absl::Status CallUntimed(Call& call, const Inputs::Input& input, internal::Handler& handler,
                                const Record& record) {
  return Guarded([&] {
    int64_t event_time = 0;
    PISTE_RETURN_IF_ERROR(input.Decode(handler, record, event_time));
    call.SetTimes(event_time, PartitionClock::kUnset);
    return call.Make(input.feed.partition().topic, record, [&] { return handler.Process(call); });
  });
}

}  // namespace piste::engine
