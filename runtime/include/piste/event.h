// Named events. One header of such declarations serves those who send and those who receive:
//
//   using Charge = piste::Event<"charge", Payment>;
//   using Refund = piste::Event<"refund", Payment>;
//   inline const piste::Events<Charge, Refund> kBilling("billing", piste::MetaAndData());
#pragma once

#include <absl/time/time.h>

#include <concepts>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <piste/convention.h>
#include <piste/internal/event_codec.h>
#include <piste/internal/event_name.h>

namespace piste {

// What a record says about its event. A part that it lacks is empty. A sender may set any but the
// name, and piste fills in the id, the version, the time, the source and the instance.
struct EventMeta {
  std::string name{};
  std::string id{};
  std::string version{};
  std::optional<absl::Time> time{};  // If the event has none, a handler sees the record's.
  std::string source{};              // The service that sent it.
  std::string instance{};            // Which part of that service.
  std::string correlation_id{};      // Ties a reply to its request.
  std::string reply_to{};            // The topic on which the sender wants a reply.

  bool operator==(const EventMeta&) const = default;
};

template <internal::EventName Name, class T>
struct Event {
  using Data = T;
  static constexpr auto kName = Name;
  static constexpr std::string_view name() { return kName.view(); }

  T data{};
  EventMeta meta{};
};

// A record that has no Process overload, or no name. A processor that does not list this skips it.
struct Unknown {
  EventMeta meta{};
  // The record's whole value, until Process returns. Absent in a tombstone.
  std::optional<std::string_view> value{};
};

// The data of an error event.
struct Failure {
  std::string error{};
};

// What on_error=event publishes when the handler of E fails.
template <class E>
using ErrorOf = Event<internal::kErrorPrefix + E::kName, Failure>;

// Declares the events that a topic carries, or with TopicPerEvent() those of a service.
template <class... Es>
class Events {
 public:
  static_assert(sizeof...(Es) > 0 && (internal::kIsEvent<Es> && ...),
                "Events<...> takes one or more of piste::Event<\"name\", T>");
  static_assert(internal::HaveDistinctNames<Es...>(), "Two of these events have the same name");

  explicit Events(std::string_view topic, Convention convention = NameInHeader())
      : declaration_{std::string(topic), std::move(convention), {internal::EventTypeOf<Es>()...}} {}

  // Some of the events. With TopicPerEvent(), only their topics are needed and read.
  template <class... Some>
  Events<Some...> Only() const {
    (internal::IndexOfEvent<Some, Es...>(), ...);
    return Events<Some...>(declaration_.topic, declaration_.convention);
  }

  // With TopicPerEvent(): as an input, also each other topic <service>-<name> that exists or comes
  // to exist. Their records are Unknown.
  Events AndAllOthers() const {
    Events all = *this;
    all.declaration_.open_ended = true;
    return all;
  }

  // For piste's own use.
  const internal::EventsDeclaration& declaration() const { return declaration_; }

 private:
  internal::EventsDeclaration declaration_;
};

// Events to read or to publish, from App::Register. Cheap to copy.
template <class... Es>
class EventTopic {
 public:
  // For piste's own use.
  explicit EventTopic(std::shared_ptr<const internal::RegisteredEvents> events)
      : events_(std::move(events)) {}
  const std::shared_ptr<const internal::RegisteredEvents>& registered() const { return events_; }
  template <class E>
  static internal::OutgoingEvent Outgoing(std::string_view key, const E& event) {
    return {internal::IndexOfEvent<E, Es...>(), E::name(), key, &event.data, &event.meta};
  }

  // With TopicPerEvent(), the service's.
  const std::string& name() const { return events_->declaration.topic; }

 private:
  std::shared_ptr<const internal::RegisteredEvents> events_;
};

}  // namespace piste
