// What a worker's parts are given to work with.
#pragma once

#include <absl/functional/function_ref.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

#include "engine/plan.h"
#include "engine/ports/call_pool.h"
#include "engine/ports/disk.h"
#include "engine/ports/log.h"
#include "engine/ports/onlooker.h"
#include "engine/ports/ownership.h"
#include "engine/report.h"

namespace piste::engine {

struct Counters {
  bool timing_due() const { return records >= timed_record; }

  // Rows that fell due count as records.
  uint64_t records = 0;
  // The onlooker wants the record timed that follows so many.
  uint64_t timed_record = UINT64_MAX;
  // Instances that were dropped to undo a failed call.
  uint64_t replays = 0;
  // The records that those had processed and not committed.
  uint64_t undone_records = 0;
  // Of the records that concurrent processors have in hand, and of their outputs.
  size_t held_bytes = 0;
};

class Crew;

// All that a worker knows of the outside.
struct World {
  const Plan& plan;
  Log& log;
  Ownership& ownership;
  Disk* disk;  // Null if there is no local cache.
  CallPool& calls;
  Crew& crew;
  Counters& counters;
  // Gives a text that nobody has used or will use.
  std::function<std::string()> unique_id;
  Report report;
  // Milliseconds since 1970.
  std::function<int64_t()> wall_clock;
  Onlooker& onlooker = Onlooker::None();
};

inline void Show(const Plan& plan, const Report& report, const Error& error) {
  if (const absl::Status shown = plan.on_error(error); !shown.ok())
    report(Severity::kWarning, "the observer given to OnError: " + std::string(shown.message()));
}

// Asked after each record: whether the driver wants its thread back.
using SliceOver = absl::FunctionRef<bool()>;

}  // namespace piste::engine
