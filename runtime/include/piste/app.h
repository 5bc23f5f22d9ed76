// A service: its settings, its topics and its processors.
#pragma once

#include <absl/status/status.h>

#include <concepts>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <piste/codec.h>
#include <piste/event.h>
#include <piste/format.h>
#include <piste/hooks.h>
#include <piste/internal/database_host.h>
#include <piste/internal/event_wiring.h>
#include <piste/internal/wiring.h>
#include <piste/log.h>
#include <piste/observation.h>
#include <piste/processor.h>
#include <piste/stream.h>
#include <piste/topic.h>

namespace prometheus {
class Registry;
}

namespace piste {

namespace service {
struct Blueprint;
class Runtime;
}  // namespace service

// Wire the app from one thread, then run it. Start reports any mistake in flags or wiring.
class App {
 public:
  // The name is the app's identity, as a consumer group's is: it finds the stored state.
  App(std::string_view name, int argc, const char* const* argv);
  // The flags alone, without the program's name.
  App(std::string_view name, const std::vector<std::string>& flags);
  App(const App&) = delete;
  App& operator=(const App&) = delete;
  // Stops the app, and waits for it.
  virtual ~App();

  // The value of `--set app.<key>=...`. Ask before Start, which refuses keys that nobody asked for.
  std::string Setting(std::string_view key, std::string_view fallback = "");

  // Names a topic to read or to publish to. It must exist when the app starts.
  template <Encodable T>
  Topic<T> Register(std::string_view topic, const Format& format = Raw()) {
    return Topic<T>(RegisterTopic(topic, internal::ValueTypeOf<T>(), format));
  }

  // The same for named events.
  template <class... Es>
  EventTopic<Es...> Register(const Events<Es...>& events) {
    return EventTopic<Es...>(RegisterEvents(events.declaration()));
  }

  // Runs one P for each partition of `inputs`, each made from its own copy of `arguments`. Instance
  // N gets partition N of every input, merged by timestamp.
  template <std::derived_from<Processor> P, class... Arguments>
  StreamOptions Stream(std::string_view name, const std::vector<internal::InputFor<P>>& inputs,
                       Arguments... arguments) {
    return StreamOptions(internal::WireStream<P>(AddStream(name), inputs, std::move(arguments)...));
  }

  // The same for a DatabaseProcessor.
  template <std::derived_from<DatabaseState> P, size_t kInputs, class... Arguments>
  StreamOptions Stream(std::string_view name,
                       const internal::InputFor<internal::HostFor<P>> (&inputs)[kInputs],
                       Arguments... arguments) {
    static_assert(kInputs == 1, "A DatabaseProcessor has one input");
    return StreamOptions(
        internal::WireDatabase<P>(AddStream(name), inputs[0], std::move(arguments)...));
  }

  // Shows every error to `observer`, at least once, before what follows from it is committed. It is
  // called on piste's threads, one call at a time.
  void OnError(std::function<void(const Error&)> observer);
  // Gives piste's messages to `logger`, in place of stderr. A log file still gets them too.
  void LogTo(Logger logger);
  // What -v prints after the app's name.
  void SetVersion(std::string_view version);
  // Any thread may call it.
  Metrics metrics() const;
  // Shows `observer` what /metrics is made of, with or without --http. It is called on piste's
  // threads, one call at a time, and work waits for it.
  void Observe(std::function<void(const Observation&)> observer);
  // What is registered here, with prometheus-cpp, is part of /metrics. Ask for it before Start.
  prometheus::Registry& metric_registry();

  // Runs until SIGTERM, SIGINT or, with --until-end, the end of the input. Logs any error, and
  // returns the process's exit status. For -d and --workers it runs the program anew, so whatever
  // main() does before this call is done in each process.
  int Main();

  // For a program that has its own main loop and signals. Start checks the servers and the topics,
  // and returns with the app running on threads of its own. An app starts once.
  absl::Status Start();
  // Asks the app to checkpoint and hand its partitions over. Any thread may call it.
  void Stop();
  // Blocks until the app has ended, at most `shutdown.timeout` after Stop. An error means that a
  // partition had stopped or that the handover was incomplete. Nothing is lost either way. A
  // handler that outlasts the timeout is left running, so what it uses must stay alive.
  absl::Status Wait();

 protected:
  // Reads neither flags nor the environment.
  explicit App(std::string_view name);
  service::Blueprint& blueprint() { return *blueprint_; }

 private:
  std::shared_ptr<const internal::RegisteredTopic> RegisterTopic(std::string_view name,
                                                                 const internal::ValueType& type,
                                                                 const Format& format);
  std::shared_ptr<const internal::RegisteredEvents> RegisterEvents(
      const internal::EventsDeclaration& declaration);
  internal::StreamWiring& AddStream(std::string_view name);

  std::unique_ptr<service::Blueprint> blueprint_;
  std::unique_ptr<service::Runtime> runtime_;
};

}  // namespace piste
