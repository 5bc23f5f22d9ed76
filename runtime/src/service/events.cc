#include "service/events.h"

#include <algorithm>
#include <map>
#include <utility>

#include <piste/event.h>

#include "codec/events/event_codec.h"
#include "engine/inputs.h"
#include "engine/instance.h"
#include "engine/topic_names.h"
#include "errors.h"

namespace piste::service {
namespace {

using internal::InputWiring;
using internal::StreamWiring;

// Of any app, or Kafka's or the registry's.
bool IsInternal(std::string_view topic) {
  return topic.starts_with('_') || engine::HasOwnSuffix(topic);
}

bool ReadsEvents(const StreamWiring& wiring) {
  return std::ranges::any_of(wiring.inputs,
                             [](const InputWiring& in) { return in.events != nullptr; });
}

bool IsOpenEnded(const InputWiring& input) {
  return input.events != nullptr && input.events->declaration.open_ended;
}

bool Carries(const InputWiring& input, const internal::ListedEvent& listed) {
  return input.events != nullptr &&
         std::ranges::any_of(
             input.events->declaration.events,
             [&](const internal::EventType& event) { return *event.identity == *listed.identity; });
}

const std::shared_ptr<const internal::RegisteredTopic>& Register(const std::string& topic,
                                                                 engine::Plan& plan) {
  auto& topics = plan.registered;
  const auto known = std::ranges::find(topics, topic, &internal::RegisteredTopic::name);
  if (known != topics.end()) return *known;
  return topics.emplace_back(std::make_shared<const internal::RegisteredTopic>(
      internal::RegisteredTopic{topic, std::string(internal::kEventsType), topics.size()}));
}

absl::Status CheckListedEvents(const StreamWiring& wiring) {
  for (const internal::ListedEvent& listed : wiring.listed_events) {
    if (std::ranges::any_of(wiring.inputs,
                            [&](const InputWiring& in) { return Carries(in, listed); }))
      continue;
    return absl::InvalidArgumentError(fmt::format(
        "it lists the event {}, which none of its inputs declares with that name and type",
        listed.name));
  }
  if (wiring.database == nullptr || (wiring.inputs.size() == 1 && !IsOpenEnded(wiring.inputs[0])))
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      "a DatabaseProcessor has one input, and these events have a topic each. Choose one with "
      "Events::Only");
}

absl::Status CheckRepeats(const StreamWiring& wiring) {
  const absl::StatusOr<engine::Instance> spare = engine::MakeInstance(wiring);
  if (!spare.ok()) return spare.status();
  const internal::Hooks* hooks = internal::Hooks::Of(*spare->processor);
  const auto has_ids = [](const InputWiring& input) {
    return input.events != nullptr && input.events->declaration.convention.id != Where();
  };
  if (hooks == nullptr || hooks->repeats == nullptr || std::ranges::any_of(wiring.inputs, has_ids))
    return absl::OkStatus();
  return absl::InvalidArgumentError("it has a DropRepeats, and no input whose events have ids");
}

absl::Status DraftReplyTopics(const StreamWiring& wiring, engine::Plan& plan) {
  for (const std::string& topic : wiring.reply_topics) {
    if (IsInternal(topic)) {
      return absl::InvalidArgumentError(
          fmt::format("{} has the name of an internal topic, so no reply may go there", topic));
    }
    Register(topic, plan);
  }
  return absl::OkStatus();
}

absl::Status DraftErrorEvents(const Blueprint& blueprint, StreamWiring& wiring,
                              engine::Plan& plan) {
  for (InputWiring& input : wiring.inputs) {
    if (input.events == nullptr) continue;
    internal::EventsDeclaration errors =
        (wiring.errors_to != nullptr ? wiring.errors_to : input.events)->declaration;
    // It stands for all: each is written under its own name.
    errors.events = {internal::EventTypeOf<ErrorOf<Event<"*", Failure>>>()};
    auto codec = codec::MakeEventCodec(errors, blueprint.schemas);
    PISTE_RETURN_IF_ERROR(Within("on_error=event", codec.status()));
    for (const internal::ListedEvent& listed : wiring.listed_events) {
      if (!Carries(input, listed) || listed.name.starts_with(internal::kErrorPrefix.view()))
        continue;
      Register(errors.TopicOf(fmt::format("{}{}", internal::kErrorPrefix.view(), listed.name)),
               plan);
    }
    input.errors = plan.events.emplace_back(std::make_shared<const internal::RegisteredEvents>(
        internal::RegisteredEvents{std::move(errors), *std::move(codec), {}}));
  }
  return absl::OkStatus();
}

absl::Status DraftStream(const Blueprint& blueprint, StreamWiring& wiring, engine::Plan& plan) {
  PISTE_RETURN_IF_ERROR(CheckListedEvents(wiring));
  PISTE_RETURN_IF_ERROR(CheckRepeats(wiring));
  PISTE_RETURN_IF_ERROR(DraftReplyTopics(wiring, plan));
  if (wiring.errors_to != nullptr && std::ranges::count(plan.events, wiring.errors_to) == 0)
    return absl::InvalidArgumentError("its ErrorsTo was registered with another App");
  if (wiring.on_error != ErrorPolicy::kEvent) return absl::OkStatus();
  // The setting for the whole app may well cover processors that have no events.
  const auto& settings = blueprint.settings.on_error;
  const bool by_default = settings.for_all && !settings.OwnValueOf(wiring.name) &&
                          std::ranges::any_of(plan.streams, ReadsEvents, &engine::Stream::wiring);
  if (!ReadsEvents(wiring) && !by_default)
    return absl::InvalidArgumentError("on_error=event needs an input of events. Use dead_letter");
  return DraftErrorEvents(blueprint, wiring, plan);
}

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

// As far as the wiring tells. An event that the app takes may well be another's to write.
bool IsWritten(const engine::Plan& plan,
               const std::shared_ptr<const internal::RegisteredEvents>& events,
               const internal::EventType& event) {
  const auto is_event = [&](const internal::ListedEvent& listed) {
    return *listed.identity == *event.identity;
  };
  const bool given = IsGiven(plan, events.get());
  const auto rules_out = [&](const engine::Stream& stream) {
    return std::ranges::count(stream.wiring.inputs, events, &InputWiring::events) > 0 &&
           (!given || std::ranges::any_of(stream.wiring.listed_events, is_event));
  };
  return std::ranges::none_of(plan.streams, rules_out) &&
         std::ranges::none_of(plan.elsewhere, rules_out);
}

}  // namespace

absl::Status AddUndeclaredInputs(engine::Catalog& catalog, engine::Plan& plan) {
  const absl::StatusOr<std::vector<std::string>> topics = ListTopics(catalog, plan);
  if (!topics.ok()) return topics.status();
  for (engine::Stream& stream : plan.streams) {
    auto& event_times = stream.wiring.event_times;
    for (auto& [topic, input] : Undeclared(*topics, stream, plan)) {
      if (event_times.contains(input.topic)) event_times[topic] = event_times.at(input.topic);
      input.topic = topic;
      input.registered = Register(topic, plan);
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

absl::Status DraftEvents(const Blueprint& blueprint, engine::Plan& plan) {
  plan.events = blueprint.wiring.events;
  for (engine::Stream& stream : plan.streams) {
    PISTE_RETURN_IF_ERROR(Within(fmt::format("the processor \"{}\"", stream.wiring.name),
                                 DraftStream(blueprint, stream.wiring, plan)));
  }
  return absl::OkStatus();
}

absl::Status PrepareToWriteEvents(const engine::Plan& plan) {
  for (const auto& events : plan.events) {
    const internal::EventsDeclaration& declaration = events->declaration;
    for (size_t i = 0; i < declaration.events.size(); ++i) {
      if (!IsWritten(plan, events, declaration.events[i])) continue;
      PISTE_RETURN_IF_ERROR(Within(fmt::format("cannot write to {}: the event {}",
                                               declaration.topic, declaration.events[i].name),
                                   events->codec->PrepareToWrite(i)));
    }
  }
  return absl::OkStatus();
}

}  // namespace piste::service
