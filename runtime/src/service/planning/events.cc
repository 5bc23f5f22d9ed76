#include "service/planning/events.h"

#include <algorithm>
#include <utility>

#include <piste/event.h>

#include "codec/events/event_codec.h"
#include "engine/replica/instance.h"
#include "errors.h"
#include "service/planning/undeclared_inputs.h"

namespace piste::service {
namespace {

using internal::InputWiring;
using internal::StreamWiring;

bool ReadsEvents(const StreamWiring& wiring) {
  return std::ranges::any_of(wiring.inputs,
                             [](const InputWiring& in) { return in.events != nullptr; });
}

bool Carries(const InputWiring& input, const internal::ListedEvent& listed) {
  return input.events != nullptr &&
         std::ranges::any_of(
             input.events->declaration.events,
             [&](const internal::EventType& event) { return *event.identity == *listed.identity; });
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
    RegisterIfNew(topic, internal::kEventsType, plan);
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
      RegisterIfNew(errors.TopicOf(fmt::format("{}{}", internal::kErrorPrefix.view(), listed.name)),
                    internal::kEventsType, plan);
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

}  // namespace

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
    const auto reads = [&](const engine::Stream& stream) {
      return std::ranges::count(stream.wiring.inputs, events, &InputWiring::events) > 0;
    };
    if (std::ranges::any_of(plan.streams, reads) || std::ranges::any_of(plan.elsewhere, reads))
      continue;
    PISTE_RETURN_IF_ERROR(
        Within("cannot write to " + events->declaration.topic, events->codec->PrepareToWrite()));
  }
  return absl::OkStatus();
}

}  // namespace piste::service
