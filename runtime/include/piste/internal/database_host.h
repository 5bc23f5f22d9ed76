// The engine runs a DatabaseProcessor inside an ordinary processor, which holds what piste must
// remember about it.
#pragma once

#include <concepts>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <piste/database.h>
#include <piste/internal/wiring.h>
#include <piste/state.h>

namespace piste::internal {

// docs/formats.md describes the rows.
struct DatabaseParts {
  static constexpr std::string_view kProgressName = "piste.progress";
  static constexpr std::string_view kPassedName = "piste.passed";

  DatabaseParts(Processor* host, DatabaseState& guest)
      : guest(guest), progress(host, kProgressName), passed(host, kPassedName) {}

  DatabaseState& guest;
  Value<std::string> progress;
  Table<std::string> passed;
};

// Adds to Base a Process for each of the Messages, which calls its guest's.
template <class Base, class... Messages>
class Forwarding : public Base {
 public:
  using Base::Base;
};

template <class Base, class Message, class... Others>
class Forwarding<Base, Message, Others...> : public Forwarding<Base, Others...> {
 public:
  using Forwarding<Base, Others...>::Forwarding;
  using Forwarding<Base, Others...>::Process;

  absl::Status Process(const Message& message, Context& context) override {
    return static_cast<Handles<Message>&>(this->guest_).Process(message, context);
  }
};

template <class P, class... Messages>
class DatabaseHost : public StreamProcessor<Messages...> {
 public:
  template <class... Arguments>
  explicit DatabaseHost(std::in_place_t /*tag*/, const Arguments&... arguments)
      : guest_(arguments...) {
    Hooks::Share(guest_, *this);
  }

  static DatabaseParts& PartsOf(Processor& host) { return static_cast<DatabaseHost&>(host).parts_; }
  using Handles<Messages>::Process...;

 protected:
  P guest_;

 private:
  DatabaseParts parts_{this, guest_};
};

template <class P, class... Messages>
Forwarding<DatabaseHost<P, Messages...>, Messages...>* HostOf(DatabaseProcessor<Messages...>*);

template <class P>
using HostFor = std::remove_pointer_t<decltype(HostOf<P>(std::declval<P*>()))>;

template <class P, class... Arguments>
StreamWiring& WireDatabase(StreamWiring& wiring, const InputFor<HostFor<P>>& input,
                           Arguments... arguments) {
  static_assert(!std::is_abstract_v<P>,
                "A DatabaseProcessor needs each Process, and both of: "
                "absl::StatusOr<std::string> Restore(piste::Partition&) override; "
                "absl::Status Flush(const piste::Checkpoint&) override");
  WireStream<HostFor<P>>(wiring, {input}, std::in_place, std::move(arguments)...);
  wiring.overrides_restore = true;  // It has state of its own.
  wiring.database = &HostFor<P>::PartsOf;
  return wiring;
}

}  // namespace piste::internal
