#include <piste/app.h>
#include <prometheus/registry.h>

#include <utility>

#include "service/planning/blueprint.h"

namespace piste {

void App::Observe(std::function<void(const Observation&)> observer) {
  blueprint_->settings.http.observer = std::move(observer);
}

prometheus::Registry& App::metric_registry() {
  auto& registry = blueprint_->settings.http.metrics;
  if (registry == nullptr) registry = std::make_shared<prometheus::Registry>();
  return *registry;
}

}  // namespace piste
