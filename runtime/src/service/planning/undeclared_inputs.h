// The topics that Events::AndAllOthers finds in the cluster.
#pragma once

#include <absl/status/status.h>

#include <set>
#include <string>
#include <string_view>

#include "engine/plan.h"

namespace piste::service {

// Whether the input asks for them.
bool IsOpenEnded(const internal::InputWiring& input);
// Of any app, or Kafka's or the registry's. Such a topic is never taken for one of events.
bool IsInternal(std::string_view topic);

// Adds them to the processors' inputs.
absl::Status AddUndeclaredInputs(engine::Catalog& catalog, engine::Plan& plan);
// Those that it would add. None if Kafka does not answer.
std::set<std::string> UndeclaredInputs(engine::Catalog& catalog, const engine::Plan& plan);

}  // namespace piste::service
