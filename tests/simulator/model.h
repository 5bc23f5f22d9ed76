#pragma once

#include <absl/status/status.h>

#include "engine/plan.h"
#include "simulator/sights.h"
#include "testing/memory_kafka.h"

namespace piste::simulator {

// Whether each processor's committed position is past all its input, all has fallen due, and
// no transaction is open.
bool CaughtUp(const testing::MemoryKafka& kafka, const engine::Plan& plan);

// Runs the committed input through plain maps, one record after another, and compares every
// committed output and the state that the journals hold. An input at its end is not waited for, so
// the model takes from the outputs which of the two inputs came next, and nothing else.
absl::Status CompareWithModel(const testing::MemoryKafka& kafka, const engine::Plan& plan,
                              Tally& tally);

// The same for just the ledger's outputs, in a run that has not caught up. No transaction may be
// open.
absl::Status CompareEntriesSoFar(const testing::MemoryKafka& kafka);

}  // namespace piste::simulator
