// Joins a topic's events to a processor's overloads.
#pragma once

#include <absl/status/status.h>

#include <concepts>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <piste/event.h>
#include <piste/internal/wiring.h>

namespace piste::internal {

// Holds one kind of event, for one Handler.
class EventRoute {
 public:
  virtual ~EventRoute() = default;
  // To decode into.
  virtual void* EmptyData() = 0;
  virtual absl::Status Process(const EventMeta& meta, Context& context) = 0;
  virtual absl::Status ProcessDeleted(Context& context) = 0;
};

template <class P, class E>
class TypedEventRoute final : public EventRoute {
 public:
  explicit TypedEventRoute(P& processor) : processor_(processor) {}

  void* EmptyData() override {
    ReadyForDecoding(event_.data);
    return &event_.data;
  }
  absl::Status Process(const EventMeta& meta, Context& context) override {
    event_.meta = meta;
    return static_cast<Handles<E>&>(processor_).Process(event_, context);
  }
  absl::Status ProcessDeleted([[maybe_unused]] Context& context) override {
    if constexpr (std::derived_from<P, Handles<Deleted<E>>>) {
      return static_cast<Handles<Deleted<E>>&>(processor_).Process({}, context);
    } else {
      return NoOverloadForTombstone("piste::Event<\"" + std::string(E::name()) + "\", ...>");
    }
  }

 private:
  P& processor_;
  E event_;
};

// Each is null if the processor has no such overload.
struct EventRoutes {
  std::vector<std::unique_ptr<EventRoute>> declared;
  Handles<Unknown>* unknown = nullptr;
};

template <class P, class E>
std::unique_ptr<EventRoute> RouteFor([[maybe_unused]] P& processor) {
  if constexpr (std::derived_from<P, Handles<E>>) {
    return std::make_unique<TypedEventRoute<P, E>>(processor);
  } else {
    return nullptr;
  }
}

template <class P, class... Es>
EventRoutes RoutesOf(Processor& base) {
  P& processor = static_cast<P&>(base);
  EventRoutes routes;
  (routes.declared.push_back(RouteFor<P, Es>(processor)), ...);
  if constexpr (std::derived_from<P, Handles<Unknown>>) routes.unknown = &processor;
  return routes;
}

// One for each topic.
std::vector<InputWiring> WireEventTopics(const std::shared_ptr<const RegisteredEvents>& events,
                                         EventRoutes (*routes_of)(Processor&));

template <class P, class... Es>
std::vector<InputWiring> WireEvents(const EventTopic<Es...>& input) {
  static_assert(
      (std::derived_from<P, Handles<Es>> || ... || std::derived_from<P, Handles<Unknown>>),
      "This processor's StreamProcessor<...> lists none of an input's events, nor piste::Unknown");
  return WireEventTopics(input.registered(), &RoutesOf<P, Es...>);
}

}  // namespace piste::internal
