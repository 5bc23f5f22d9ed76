#include <absl/strings/str_join.h>

#include <algorithm>
#include <utility>

#include "errors.h"
#include "nearest.h"
#include "service/planning/blueprint.h"

namespace piste::service {

absl::Status ChooseProcessors(const Settings& settings, engine::Plan& plan) {
  if (settings.processors.empty()) return absl::OkStatus();
  std::vector<std::string> wired;
  for (engine::Stream& stream : std::exchange(plan.streams, {})) {
    wired.push_back(stream.wiring.name);
    (settings.processors.contains(wired.back()) ? plan.streams : plan.elsewhere)
        .push_back(std::move(stream));
  }
  for (const std::string& name : settings.processors) {
    if (std::ranges::count(wired, name) > 0) continue;
    return absl::InvalidArgumentError(
        fmt::format("setting processors: the app has no processor \"{}\".{} It has {}", name,
                    Suggestion(name, wired), absl::StrJoin(wired, ", ")));
  }
  return absl::OkStatus();
}

}  // namespace piste::service
