#include <algorithm>
#include <mutex>
#include <set>

#include <piste/internal/view_link.h>

#include "engine/replica/instance.h"
#include "engine/topic_names.h"
#include "errors.h"
#include "host/memory_limit.h"
#include "service/planning/blueprint.h"
#include "service/planning/declarations.h"
#include "service/planning/events.h"
#include "service/planning/joins.h"
#include "service/replay.h"

namespace piste::service {
namespace {

absl::Status Twice(std::string_view kind, std::string_view name) {
  return absl::InvalidArgumentError(fmt::format("{} \"{}\" is given twice", kind, name));
}

absl::StatusOr<engine::Stream> DraftStream(const Settings& settings,
                                           internal::StreamWiring wiring) {
  // With no dot in it, two apps' topics cannot come to have one name.
  PISTE_RETURN_IF_ERROR(engine::CheckProcessorName(wiring.name));
  if (wiring.inputs.empty())
    return absl::InvalidArgumentError(
        fmt::format("the processor \"{}\" has no input", wiring.name));
  std::set<std::string> inputs;
  for (const internal::InputWiring& input : wiring.inputs) {
    if (!inputs.insert(input.topic).second)
      return Within(wiring.name, Twice("the input", input.topic));
  }

  for (const auto& [topic, time_of] : wiring.event_times) {
    if (inputs.contains(topic)) continue;
    return absl::InvalidArgumentError(
        fmt::format("EventTime names {}, which is no input of \"{}\"", topic, wiring.name));
  }
  wiring.on_error = settings.on_error.ValueOf(wiring.name, wiring.on_error);
  const size_t concurrency = wiring.concurrent ? settings.concurrency.ValueOf(wiring.name, 1) : 0;

  const absl::StatusOr<engine::Instance> spare = engine::MakeInstance(wiring);
  if (!spare.ok()) return spare.status();
  std::set<std::string> states;
  for (const state::RowStore* rows : state::StoresOf(*spare->processor)) {
    PISTE_RETURN_IF_ERROR(engine::CheckStateName(rows->name()));
    if (!states.insert(rows->name()).second)
      return Within(wiring.name, Twice("the state name", rows->name()));
  }
  if (wiring.concurrent &&
      !(states.empty() && internal::ViewLink::Declared(*spare->processor).empty())) {
    return absl::InvalidArgumentError(fmt::format(
        "\"{}\" is a ConcurrentProcessor, which can have no state and no View. Keep those in a "
        "StreamProcessor, and join the two by a topic",
        wiring.name));
  }
  const std::string group = engine::GroupName(settings.name, wiring.name);
  const bool keeps_failures =
      wiring.on_error == ErrorPolicy::kDeadLetter || wiring.on_error == ErrorPolicy::kEvent;
  const std::string dead_letters = keeps_failures ? engine::DeadLettersName(group) : "";
  if (!dead_letters.empty() && inputs.contains(dead_letters)) {
    return absl::InvalidArgumentError(
        fmt::format("\"{}\" reads its own dead letters, so one that fails would go round for ever. "
                    "Give them to another processor",
                    wiring.name));
  }
  return engine::Stream{
      .wiring = wiring,
      .group = group,
      .journal = engine::JournalName(group),
      .dead_letters = dead_letters,
      .stateful = !states.empty() || wiring.overrides_restore || wiring.overrides_flush,
      .concurrency = concurrency};
}

// Dead letters keep the headers. And a call that fails for want of them must not be skipped.
void SpareHeaders(engine::Stream& stream) {
  if (internal::headers_are_asked_for || stream.wiring.on_error != ErrorPolicy::kStop) return;
  for (const internal::InputWiring& input : stream.wiring.inputs) {
    if (input.events == nullptr && !input.registered->reads_headers())
      stream.inputs_without_headers.insert(input.topic);
  }
}

absl::Status CheckProcessorsNamed(const Settings& settings, const engine::Plan& plan) {
  std::vector<std::string> all;
  std::vector<std::string> concurrent;
  for (const engine::Stream& stream : plan.streams) {
    all.push_back(stream.wiring.name);
    if (stream.wiring.concurrent) concurrent.push_back(stream.wiring.name);
  }
  PISTE_RETURN_IF_ERROR(settings.on_error.CheckNames("on_error", "processor", all));
  return settings.concurrency.CheckNames("concurrency", "ConcurrentProcessor", concurrent);
}

absl::Status CheckTopics(const engine::Plan& plan) {
  std::set<std::string> registered;
  for (const auto& topic : plan.registered) {
    if (topic->name == plan.claims.topic ||
        std::ranges::count(plan.streams, topic->name, &engine::Stream::journal) > 0) {
      return absl::InvalidArgumentError(
          fmt::format("{} is piste's own topic, and cannot be registered", topic->name));
    }
    registered.insert(topic->name);
  }
  for (const engine::Stream& stream : plan.streams) {
    for (const internal::InputWiring& input : stream.wiring.inputs) {
      if (registered.contains(input.topic)) continue;
      return absl::InvalidArgumentError(
          fmt::format("the input {} was registered with another App", input.topic));
    }
  }
  return absl::OkStatus();
}

auto OneAtATime(const std::function<void(const Error&)>& observer) {
  return [observer, mutex = std::make_shared<std::mutex>()](const Error& error) {
    const std::lock_guard lock(*mutex);
    return Guarded([&] {
      if (observer) observer(error);
    });
  };
}

}  // namespace

std::shared_ptr<const internal::RegisteredTopic> RegisterIfNew(const std::string& topic,
                                                               std::string_view type,
                                                               engine::Plan& plan) {
  auto& topics = plan.registered;
  const auto known = std::ranges::find(topics, topic, &internal::RegisteredTopic::name);
  if (known != topics.end()) return *known;
  return topics.emplace_back(std::make_shared<const internal::RegisteredTopic>(
      internal::RegisteredTopic{topic, std::string(type), topics.size()}));
}

absl::StatusOr<engine::Plan> Draft(const Blueprint& blueprint) {
  PISTE_RETURN_IF_ERROR(CheckDeclarations(blueprint));
  const Settings& settings = blueprint.settings;
  if (blueprint.wiring.streams.empty())
    return absl::InvalidArgumentError("the app has no processor. Add one with App::Stream");

  engine::Plan plan{.app = settings.name,
                    .claims = engine::TopicPartition{engine::ClaimsName(settings.name), 0},
                    .registered = blueprint.wiring.topics,
                    .policy = settings.policy,
                    .tallies = blueprint.tallies,
                    .on_error = OneAtATime(blueprint.wiring.on_error)};
  PISTE_RETURN_IF_ERROR(Apportion(settings, host::MemoryLimit(), plan.policy));
  for (const internal::StreamWiring& wiring : blueprint.wiring.streams) {
    absl::StatusOr<engine::Stream> stream = DraftStream(settings, wiring);
    if (!stream.ok()) return stream.status();
    if (std::ranges::count(plan.streams, stream->group, &engine::Stream::group) > 0)
      return Twice("the processor name", wiring.name);
    plan.streams.push_back(*std::move(stream));
  }
  PISTE_RETURN_IF_ERROR(DraftJoins(plan));
  PISTE_RETURN_IF_ERROR(DraftEvents(blueprint, plan));
  PISTE_RETURN_IF_ERROR(CheckProcessorsNamed(settings, plan));
  PISTE_RETURN_IF_ERROR(CheckTopics(plan));
  PISTE_RETURN_IF_ERROR(ChooseProcessors(settings, plan));
  if (Replay::IsAskedBy(settings)) PISTE_RETURN_IF_ERROR(Replay::Draft(settings, plan));
  std::ranges::for_each(plan.streams, SpareHeaders);
  // Apportion leaves room for two readers, but each processor has its own, besides the journals'.
  plan.policy.inbox_bytes = 2 * plan.policy.inbox_bytes / (plan.streams.size() + 1);
  return plan;
}

}  // namespace piste::service
