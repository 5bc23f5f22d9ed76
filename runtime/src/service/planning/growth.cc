#include "service/planning/growth.h"

#include <algorithm>

#include "service/planning/blueprint.h"
#include "service/planning/undeclared_inputs.h"

namespace piste::service {
namespace {

bool HasGrown(kafka::Admin& admin, const engine::Stream& stream, const engine::Topics& known) {
  const auto has_more = [&](const internal::InputWiring& input) {
    return admin.CountPartitions(input.topic).value_or(0) > known.at(input.topic).partitions;
  };
  // A view's topic may also be made again with fewer.
  const auto has_changed = [&](const engine::ViewPlan& view) {
    const int32_t count = admin.CountPartitions(view.name()).value_or(0);
    return count != 0 && count != known.at(view.name()).partitions;
  };
  return std::ranges::any_of(stream.wiring.inputs, has_more) ||
         std::ranges::any_of(stream.views, has_changed);
}

}  // namespace

NewPlan PlanForGrowth(kafka::Admin& admin, const engine::Plan& running, const engine::Plan& draft) {
  const auto has_grown = [&](const engine::Stream& stream) {
    return HasGrown(admin, stream, running.topics);
  };
  if (std::ranges::none_of(running.streams, has_grown) && UndeclaredInputs(admin, running).empty())
    return std::nullopt;
  engine::Plan plan = draft;
  const absl::Status provisioned = Provision(admin, plan);
  if (provisioned.ok()) return plan;
  return engine::IsTransient(provisioned) ? NewPlan(std::nullopt) : provisioned;
}

}  // namespace piste::service
