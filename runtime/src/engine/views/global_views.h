#pragma once

#include <absl/status/statusor.h>
#include <deque>
#include "engine/views/view_loader.h"
#include "engine/world.h"

namespace piste::engine {

// Loads the process's global views. Only the first worker's does anything.
class GlobalViews {
 public:
  GlobalViews(const World& world, int32_t worker);

  absl::StatusOr<bool> Advance(Time now);
  Time advance_by() const;
  bool empty() const { return loaders_.empty(); }

 private:
  std::deque<ViewLoader> loaders_;
};

}  // namespace piste::engine
