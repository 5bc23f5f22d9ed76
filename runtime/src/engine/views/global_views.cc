#include "engine/views/global_views.h"
#include <algorithm>
#include <set>
#include <string>
#include "engine/sharing/crew.h"

namespace piste::engine {

GlobalViews::GlobalViews(const World& world, int32_t worker) {
  if (worker != 0) return;
  std::set<std::string> topics;
  for (const Stream& stream : world.plan.streams) {
    for (const ViewPlan& view : stream.views) {
      if (view.global && topics.insert(view.name()).second)
        loaders_.emplace_back(world, view, world.crew.GlobalView(view.name()));
    }
  }
}

absl::StatusOr<bool> GlobalViews::Advance(Time now) {
  bool worked = false;
  for (ViewLoader& loader : loaders_) {
    absl::StatusOr<bool> loaded = loader.Advance(now);
    if (!loaded.ok()) return loaded;
    worked |= *loaded;
  }
  return worked;
}

Time GlobalViews::advance_by() const {
  Time by = Time::max();
  for (const ViewLoader& loader : loaders_) by = std::min(by, loader.advance_by());
  return by;
}

}  // namespace piste::engine
