#pragma once

#include <optional>

#include <piste/internal/stopwatch.h>

#include "engine/ports/log.h"

namespace piste::engine {

class Slot;

// Is told, on a worker's thread, what cannot be seen between its steps. This one takes no notice.
class Onlooker {
 public:
  static Onlooker& None() {
    static auto& none = *new Onlooker;  // Never destroyed, since a worker may outlast main.
    return none;
  }
  virtual ~Onlooker() = default;

  // The worker turns to this slot, and may call its user code. Null when it has done with it.
  virtual void OnTurn(const Slot* /*slot*/) {}
  // The commit is about to begin. The rows of each intact task are what it will have stored.
  virtual void OnCut(const Transaction& /*transaction*/) {}
  // Without `committed`, the outcome is unknown, or no commit was under way.
  virtual void OnCommitOver(bool /*committed*/) {}

  // For the record that Counters::timed_record asks for. It must move that on.
  virtual std::optional<internal::Stopwatch> StartTiming() { return {}; }
  virtual void OnTimed(const internal::Stopwatch& /*stopwatch*/) {}
};

}  // namespace piste::engine
