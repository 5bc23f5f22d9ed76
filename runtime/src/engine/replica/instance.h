#pragma once

#include <absl/status/statusor.h>

#include <memory>

#include <piste/internal/wiring.h>

#include "piste_journal.pb.h"
#include "state/journaled_state.h"

namespace piste::engine {

// A user's processor with its state, as of `position`.
struct Instance {
  std::unique_ptr<Processor> processor;
  std::unique_ptr<state::JournaledState> state;
  // Empty before the partition's first checkpoint.
  stored::Position position;
};

// Runs the user's constructor.
absl::StatusOr<Instance> MakeInstance(const internal::StreamWiring& wiring);

}  // namespace piste::engine
