// A user's processors and topics with their types erased, as the engine takes them.
#pragma once

#include <absl/status/status.h>

#include <concepts>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <piste/codec.h>
#include <piste/concurrent.h>
#include <piste/errors.h>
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

template <class P, class T>
class TypedHandler final : public Handler {
 public:
  static std::unique_ptr<Handler> Make(Processor& processor, const RegisteredTopic& topic) {
    return std::make_unique<TypedHandler>(static_cast<P&>(processor), topic);
  }

  TypedHandler(P& processor, const RegisteredTopic& topic) : processor_(processor), topic_(topic) {}

  absl::Status Decode(const Record& record) override {
    deleted_ = IsNull(record.value);
    if (deleted_) {
      return kTakesDeleted ? absl::OkStatus() : NoOverloadForTombstone(Codec<T>::Name());
    }
    // Parsing replaces the whole of a message or a string, and reuses its memory.
    if constexpr (!std::derived_from<T, Message> && !std::same_as<T, std::string>) message_ = T();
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
  std::unique_ptr<Handler> (*make_handler)(Processor&, const RegisteredTopic&);
  std::shared_ptr<const RegisteredTopic> registered;
};

template <class P>
struct InputFor : InputWiring {
  template <class T>
  InputFor(const Topic<T>& input)
      : InputWiring{input.name(), &TypedHandler<P, T>::Make, input.registered()} {
    static_assert(std::derived_from<P, Handles<T>>,
                  "This processor's StreamProcessor<...> does not list the type of an input topic");
  }
};

using EventTimeOf = std::function<absl::Time(const void* message)>;

struct DatabaseParts;

struct StreamWiring {
  std::string name;
  std::vector<InputWiring> inputs;
  std::function<std::unique_ptr<Processor>()> make_processor;
  bool overrides_restore = false;
  bool overrides_flush = false;
  bool concurrent = false;
  ErrorPolicy on_error = ErrorPolicy::kStop;
  std::map<std::string, EventTimeOf> event_times;    // By input topic.
  DatabaseParts& (*database)(Processor&) = nullptr;  // For a DatabaseProcessor.
};

struct Wiring {
  std::vector<std::shared_ptr<const RegisteredTopic>> topics;
  std::list<StreamWiring> streams;
  std::function<void(const Error&)> on_error;
};

// The class that declares the given Restore or Flush. Only the right signature deduces.
template <class Argument, class Class>
Class* DeclaringClass(absl::Status (Class::*)(Argument));

template <class P, class... Arguments>
StreamWiring WireStream(std::string_view name, const std::vector<InputFor<P>>& inputs,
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
  return {
      .name = std::string(name),
      .inputs = {inputs.begin(), inputs.end()},
      .make_processor = [... kept = std::move(arguments)] { return std::make_unique<P>(kept...); },
      .overrides_restore = !kConcurrent && !std::same_as<RestoreOwner, Processor*>,
      .overrides_flush = !kConcurrent && !std::same_as<FlushOwner, Processor*>,
      .concurrent = kConcurrent};
}

}  // namespace piste::internal
