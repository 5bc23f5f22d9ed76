#include "service/planning/undeclared_inputs.h"

#include <algorithm>
#include <map>
#include <utility>

#include <piste/event.h>

#include "engine/task/inputs.h"
#include "engine/topic_names.h"
#include "service/planning/blueprint.h"

namespace piste::service {
namespace {

using internal::InputWiring;

// The topics that the stream's open-ended inputs cover and it does not read, each with that input.
std::map<std::string, InputWiring> Undeclared(const std::vector<std::string>& topics,
                                              const engine::Stream& stream,
                                              const engine::Plan& plan) {
  std::map<std::string, InputWiring> found;
  for (const std::string& topic : topics) {
    const auto holds_other = [&](const auto& registered) {
      return registered->name == topic && registered->type != internal::kEventsType;
    };
    if (!engine::IsFoundElsewhere(stream, topic) || IsInternal(topic) ||
        std::ranges::any_of(plan.registered, holds_other))
      continue;
    for (const InputWiring& input : stream.wiring.inputs) {
      if (IsOpenEnded(input) && input.events->declaration.Covers(topic))
        found.emplace(topic, input);
    }
  }
  return found;
}

// Asks the cluster only if the plan has a use for them.
absl::StatusOr<std::vector<std::string>> ListTopics(engine::Catalog& catalog,
                                                    const engine::Plan& plan) {
  for (const engine::Stream& stream : plan.streams) {
    if (std::ranges::any_of(stream.wiring.inputs, IsOpenEnded)) return catalog.List();
  }
  return std::vector<std::string>();
}

}  // namespace

bool IsOpenEnded(const InputWiring& input) {
  return input.events != nullptr && input.events->declaration.open_ended;
}

bool IsInternal(std::string_view topic) {
  return topic.starts_with('_') || engine::HasOwnSuffix(topic);
}

absl::Status AddUndeclaredInputs(engine::Catalog& catalog, engine::Plan& plan) {
  const absl::StatusOr<std::vector<std::string>> topics = ListTopics(catalog, plan);
  if (!topics.ok()) return topics.status();
  for (engine::Stream& stream : plan.streams) {
    auto& event_times = stream.wiring.event_times;
    for (auto& [topic, input] : Undeclared(*topics, stream, plan)) {
      if (event_times.contains(input.topic)) event_times[topic] = event_times.at(input.topic);
      input.topic = topic;
      input.registered = RegisterIfNew(topic, internal::kEventsType, plan);
      stream.wiring.inputs.push_back(std::move(input));
    }
  }
  return absl::OkStatus();
}

std::set<std::string> UndeclaredInputs(engine::Catalog& catalog, const engine::Plan& plan) {
  const absl::StatusOr<std::vector<std::string>> topics = ListTopics(catalog, plan);
  if (!topics.ok()) return {};
  std::set<std::string> found;
  for (const engine::Stream& stream : plan.streams) {
    for (const auto& [topic, input] : Undeclared(*topics, stream, plan)) found.insert(topic);
  }
  return found;
}

}  // namespace piste::service
