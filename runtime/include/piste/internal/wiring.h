// A user's processors and topics with their types erased, as the engine takes them.
#pragma once

#include <absl/status/status.h>

#include <concepts>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <type_traits>
#include <typeindex>
#include <vector>

#include <piste/codec.h>
#include <piste/concurrent.h>
#include <piste/errors.h>
#include <piste/internal/event_name.h>
#include <piste/processor.h>
#include <piste/topic.h>

namespace piste::internal {

// Brings the records of one input to one instance.
class Handler {
 public:
  virtual ~Handler() = default;
  // Holds the record's value, which may be null, for Process. It does not touch the instance.
  virtual absl::Status Decode(const Record& record) = 0;
  virtual const void* message() const = 0;
  virtual absl::Status Process(Context& context) = 0;
};

absl::Status NoOverloadForTombstone(std::string_view type);
// The same handler, if the processor has no hooks.
std::unique_ptr<Handler> WithHooks(const Processor& processor, std::type_index message,
                                   std::unique_ptr<Handler> handler);

template <class T>
void ReadyForDecoding([[maybe_unused]] T& value) {
  // Parsing replaces the whole of a message or a string, and reuses its memory.
  if constexpr (!std::derived_from<T, Message> && !std::same_as<T, std::string>) value = T();
}

template <class P, class T>
class TypedHandler final : public Handler {
 public:
  static std::unique_ptr<Handler> Make(Processor& processor, const RegisteredTopic& topic) {
    return WithHooks(processor, typeid(T),
                     std::make_unique<TypedHandler>(static_cast<P&>(processor), topic));
  }

  TypedHandler(P& processor, const RegisteredTopic& topic) : processor_(processor), topic_(topic) {}

  absl::Status Decode(const Record& record) override {
    deleted_ = IsNull(record.value);
    if (deleted_) {
      return kTakesDeleted ? absl::OkStatus() : NoOverloadForTombstone(Codec<T>::Name());
    }
    ReadyForDecoding(message_);
    return DecodeValue(topic_, record, &message_);
  }

  const void* message() const override { return &message_; }

  absl::Status Process(Context& context) override {
    if constexpr (kTakesDeleted) {
      if (deleted_) return static_cast<Handles<Deleted<T>>&>(processor_).Process({}, context);
    }
    return static_cast<Handles<T>&>(processor_).Process(message_, context);
  }

 private:
  static constexpr bool kTakesDeleted = std::derived_from<P, Handles<Deleted<T>>>;

  P& processor_;
  const RegisteredTopic& topic_;
  T message_{};
  bool deleted_ = false;
};

struct InputWiring {
  std::string topic;
  std::function<std::unique_ptr<Handler>(Processor&, const RegisteredTopic&)> make_handler;
  std::shared_ptr<const RegisteredTopic> registered;
  std::shared_ptr<const RegisteredEvents> events{};  // Null unless it has named events.
  std::shared_ptr<const RegisteredEvents> errors{};  // With on_error=event, how those are written.
};

// In event_wiring.h.
template <class P, class... Es>
std::vector<InputWiring> WireEvents(const EventTopic<Es...>& input);

struct StreamWiring;

// The topics of one input. Its functions are in the library, so that apps need not compile them.
class InputTopics {
 public:
  using MakeHandler = std::unique_ptr<Handler> (*)(Processor&, const RegisteredTopic&);

  InputTopics(const std::shared_ptr<const RegisteredTopic>& topic, MakeHandler make_handler);
  explicit InputTopics(std::vector<InputWiring> topics);
  InputTopics(const InputTopics& other);
  InputTopics& operator=(const InputTopics& other);
  ~InputTopics();

  void AddTo(StreamWiring& stream) const;

 private:
  std::vector<InputWiring> topics_;
};

template <class P>
struct InputFor : InputTopics {
  template <class T>
  InputFor(const Topic<T>& input) : InputTopics(input.registered(), &TypedHandler<P, T>::Make) {
    static_assert(std::derived_from<P, Handles<T>>,
                  "This processor's StreamProcessor<...> does not list the type of an input topic");
  }
  template <class... Es>
  InputFor(const EventTopic<Es...>& input) : InputTopics(WireEvents<P>(input)) {}
};

// An event for which a processor has an overload.
struct ListedEvent {
  std::string_view name;
  const std::type_info* identity;
};

template <class Message>
void ListIfEvent([[maybe_unused]] std::vector<ListedEvent>& events) {
  if constexpr (kIsEvent<Message>) events.push_back({Message::name(), &typeid(Message)});
}

template <class... Messages>
void ListEvents(const StreamProcessor<Messages...>* /*type*/,
                [[maybe_unused]] std::vector<ListedEvent>& events) {
  (ListIfEvent<Messages>(events), ...);
}
template <class... Messages>
void ListEvents(const ConcurrentProcessor<Messages...>* /*type*/,
                [[maybe_unused]] std::vector<ListedEvent>& events) {
  (ListIfEvent<Messages>(events), ...);
}
inline void ListEvents(const void* /*type*/, std::vector<ListedEvent>& /*events*/) {}

using EventTimeOf = std::function<absl::Time(const void* message)>;

struct DatabaseParts;

struct StreamWiring {
  // Null if the topic is no input.
  const InputWiring* InputOf(std::string_view topic) const {
    for (const InputWiring& input : inputs) {
      if (input.topic == topic) return &input;
    }
    return nullptr;
  }

  std::string name;
  std::vector<InputWiring> inputs;
  std::function<std::unique_ptr<Processor>()> make_processor;
  bool overrides_restore = false;
  bool overrides_flush = false;
  bool concurrent = false;
  ErrorPolicy on_error = ErrorPolicy::kStop;
  std::map<std::string, EventTimeOf> event_times;    // By input topic.
  DatabaseParts& (*database)(Processor&) = nullptr;  // For a DatabaseProcessor.
  std::vector<ListedEvent> listed_events{};
  std::set<std::string> reply_topics{};
  std::shared_ptr<const RegisteredEvents> errors_to{};
};

struct Wiring {
  std::vector<std::shared_ptr<const RegisteredTopic>> topics;
  std::vector<std::shared_ptr<const RegisteredEvents>> events;
  std::list<StreamWiring> streams;
  std::function<void(const Error&)> on_error;
};

// The class that declares the given Restore or Flush. Only the right signature deduces.
template <class Argument, class Class>
Class* DeclaringClass(absl::Status (Class::*)(Argument));

template <class P, class... Arguments>
StreamWiring& WireStream(StreamWiring& stream, const std::vector<InputFor<P>>& inputs,
                         Arguments... arguments) {
  static_assert(
      requires { DeclaringClass<Partition&>(&P::Restore); },
      "Declare it as public: absl::Status Restore(piste::Partition&) override");
  static_assert(
      requires { DeclaringClass<const Checkpoint&>(&P::Flush); },
      "Declare it as public: absl::Status Flush(const piste::Checkpoint&) override");
  using RestoreOwner = decltype(DeclaringClass<Partition&>(&P::Restore));
  using FlushOwner = decltype(DeclaringClass<const Checkpoint&>(&P::Flush));
  // With no state, a ConcurrentProcessor has nothing that a Restore or a Flush could keep.
  constexpr bool kConcurrent = std::derived_from<P, StatelessProcessor>;
  for (const InputTopics& input : inputs) input.AddTo(stream);
  stream.make_processor = [... kept = std::move(arguments)] {
    return std::make_unique<P>(kept...);
  };
  stream.overrides_restore = !kConcurrent && !std::same_as<RestoreOwner, Processor*>;
  stream.overrides_flush = !kConcurrent && !std::same_as<FlushOwner, Processor*>;
  stream.concurrent = kConcurrent;
  ListEvents(static_cast<const P*>(nullptr), stream.listed_events);
  return stream;
}

}  // namespace piste::internal
