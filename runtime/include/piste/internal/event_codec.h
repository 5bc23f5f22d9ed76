// The seam between events and their records. It needs no App.
#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <absl/time/time.h>

#include <concepts>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <typeinfo>
#include <vector>

#include <piste/context.h>
#include <piste/convention.h>
#include <piste/internal/transcoder.h>

namespace piste {
struct EventMeta;
struct Failure;
}  // namespace piste

namespace piste::internal {

struct EventType {
  std::string_view name;
  const std::type_info* identity;  // Of the Event.
  std::optional<ValueType> data;   // Absent for a Failure, which suits every format.
  const void* blank;               // Data as it is made.
};

template <class E>
EventType EventTypeOf() {
  using Data = typename E::Data;
  static const Data blank{};
  if constexpr (std::same_as<Data, Failure>) {
    return {E::name(), &typeid(E), std::nullopt, &blank};
  } else {
    return {E::name(), &typeid(E), ValueTypeOf<Data>(), &blank};
  }
}

struct EventsDeclaration {
  std::string topic;
  Convention convention;
  std::vector<EventType> events;
  bool open_ended = false;  // As an input, it also has the topics that it Covers.

  bool has_topic_per_event() const { return convention.name.kind == Where::kTopic; }
  std::string TopicOf(std::string_view event) const {
    return has_topic_per_event() ? topic + "-" + std::string(event) : topic;
  }
  // "bank-cards-Opened" is an event of the service "bank-cards", and not of "bank".
  bool Covers(std::string_view other) const {
    return open_ended && other.starts_with(topic) && other.rfind('-') == topic.size();
  }
};

// From EventTopic::Outgoing.
struct OutgoingEvent {
  size_t index;  // In the declaration.
  std::string_view name;
  std::string_view key;
  const void* data;
  const EventMeta* meta;
};

// What goes into the parts of an event's metadata that its sender has left empty.
struct EventOrigin {
  std::string_view id;
  absl::Time time;
  std::string_view source;
  std::string_view instance;
};

struct EventRecord {
  // It keeps its memory from one event to the next.
  static EventRecord& OfThisThread() {
    thread_local EventRecord record;
    return record;
  }

  std::string_view key;  // The event's key or its name.
  std::string value;
  PublishOptions options;
};

// One declaration's events. Any number of threads may use it at once. Its errors are a
// Transcoder's.
class EventCodec {
 public:
  virtual ~EventCodec() = default;

  // As Transcoder's, for each event. It also checks that the schemas have room for the metadata.
  virtual absl::Status PrepareToWrite() const = 0;
  // Replaces `record` by one for the declaration's TopicOf(event.name). It has the `options`, and
  // headers of its own.
  virtual absl::Status Encode(const OutgoingEvent& event, const EventOrigin& origin,
                              const PublishOptions& options, EventRecord& record) const = 0;

  // Replaces `meta`. It fails only if the name cannot be read, or if the registry is away.
  virtual absl::Status ReadMeta(std::string_view topic, const Record& record,
                                EventMeta& meta) const = 0;
  // The index of the event that goes by this name.
  virtual std::optional<size_t> Find(std::string_view name) const = 0;
  // As Transcoder's.
  virtual absl::Status Decode(size_t index, const Record& record, void* data) const = 0;
};

// The RegisteredTopic::type of a topic of events.
inline constexpr std::string_view kEventsType = "named events";

struct RegisteredEvents {
  EventsDeclaration declaration;
  std::shared_ptr<const EventCodec> codec;                     // Null after a mistake.
  std::vector<std::shared_ptr<const RegisteredTopic>> topics;  // One for each event.
};

// A UUID that nobody else has.
std::string RandomEventId();

}  // namespace piste::internal
