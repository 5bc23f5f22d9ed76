// Brings each record of a topic of events to the overload for its name.
#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <optional>
#include <utility>

#include <piste/hooks.h>
#include <piste/internal/event_wiring.h>

#include "errors.h"

namespace piste::internal {

class EventHandler final : public Handler {
 public:
  EventHandler(const RegisteredEvents& events, std::string_view topic, EventRoutes routes,
               const Hooks* hooks)
      : events_(events), topic_(topic), routes_(std::move(routes)), hooks_(hooks) {}

  absl::Status Decode(const Record& record) override {
    PISTE_RETURN_IF_ERROR(events_.codec->ReadMeta(topic_, record, held_.meta));
    held_.value = IsNull(record.value) ? std::nullopt : std::optional(record.value);
    index_ = events_.codec->Find(held_.meta.name);
    if (index_ && routes_.declared[*index_] == nullptr) index_.reset();
    if (!index_ || !held_.value) return absl::OkStatus();
    absl::Status status = events_.codec->Decode(*index_, record, route().EmptyData());
    return status.ok() ? status : Within(fmt::format("the event {}", type().name), status);
  }

  const void* message() const override { return &held_.meta; }

  absl::Status Process(Context& context) override {
    if (!index_) {
      context.Count(Context::Oddity::kUnknownEvent);
      if (routes_.unknown == nullptr) return absl::OkStatus();
    }
    context.request_ = &held_.meta;
    const absl::Cleanup forget = [&] { context.request_ = nullptr; };
    if (hooks_ == nullptr) return Dispatch(context);
    const std::string& id = held_.meta.id;
    if (hooks_->repeats != nullptr && !id.empty() && !hooks_->repeats->Admit(id)) {
      context.Count(Context::Oddity::kRepeatedEvent);
      return absl::OkStatus();
    }
    return hooks_->Surround(index_ ? *type().identity : typeid(Unknown), &held_.meta, context,
                            [&] { return Dispatch(context); });
  }

 private:
  EventRoute& route() const { return *routes_.declared[*index_]; }
  const EventType& type() const { return events_.declaration.events[*index_]; }

  absl::Status Dispatch(Context& context) {
    if (!index_) return routes_.unknown->Process(held_, context);
    return held_.value ? route().Process(held_.meta, context) : route().ProcessDeleted(context);
  }

  const RegisteredEvents& events_;
  const std::string_view topic_;
  const EventRoutes routes_;
  const Hooks* const hooks_;
  Unknown held_;                 // Any record, apart from its data.
  std::optional<size_t> index_;  // Of its event, if that has an overload.
};

std::vector<InputWiring> WireEventTopics(const std::shared_ptr<const RegisteredEvents>& events,
                                         EventRoutes (*routes_of)(Processor&)) {
  const auto make = [events, routes_of](Processor& processor, const RegisteredTopic& topic) {
    return std::make_unique<EventHandler>(*events, topic.name, routes_of(processor),
                                          Hooks::Of(processor));
  };
  std::vector<InputWiring> inputs;
  for (const auto& topic : events->topics) {
    if (std::ranges::count(inputs, topic->name, &InputWiring::topic) == 0)
      inputs.push_back({topic->name, make, topic, events});
  }
  return inputs;
}

}  // namespace piste::internal
