// For a program that only sends: it needs no processor and no ZooKeeper.
#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <absl/time/time.h>

#include <concepts>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <piste/app.h>
#include <piste/context.h>
#include <piste/delivery.h>
#include <piste/event.h>
#include <piste/topic.h>

namespace piste {

namespace engine {
class Outlet;
struct Outgoing;
}  // namespace engine

namespace kafka {
class Site;
}

// Register and Start from one thread. After that, any number of threads may use it at once. Retries
// neither repeat a record nor reorder those that one thread sends with one key.
class Producer : private App {
 public:
  // It takes an App's flags, environment and settings file, but no verb.
  Producer(std::string_view name, int argc, const char* const* argv);
  Producer(std::string_view name, const std::vector<std::string>& flags);
  // Closes it, and logs any error.
  ~Producer() override;

  using App::LogTo;
  using App::Register;
  using App::Setting;

  // Checks the flags, the brokers, the topics and their schemas. After an error, it may be called
  // again.
  absl::Status Start();  // NOLINT(bugprone-derived-method-shadowing-base-method)

  // Returns when all in-sync replicas have the record.
  template <class T>
  absl::StatusOr<Delivery> Send(const Topic<T>& topic, std::string_view key,
                                const std::type_identity_t<T>& value,
                                const PublishOptions& options = {}) {
    return SendAndWait(Encode(topic, key, value, options));
  }
  // A tombstone: pass Deleted<T>(). Its type is deduced so that `{}` never means one.
  template <class T, std::same_as<Deleted<T>> Tombstone>
  absl::StatusOr<Delivery> Send(const Topic<T>& topic, std::string_view key, Tombstone /*unused*/,
                                const PublishOptions& options = {}) {
    return SendAndWait({topic.registered().get(), key, {}, &options});
  }
  // piste fills in the event's id, version, time, source and instance, where they are empty.
  template <class E, class... Es>
  absl::StatusOr<Delivery> Send(const EventTopic<Es...>& topic, std::string_view key,
                                const E& event, const PublishOptions& options = {}) {
    return SendAndWait(Encode(*topic.registered(), topic.Outgoing(key, event), options));
  }

  // Returns once the record is queued, and waits while the queue is full. If it succeeds,
  // `on_delivery` is called once, on the Producer's thread. Without one, a failed delivery is
  // logged, and fails Flush and Close.
  template <class T>
  absl::Status SendAsync(const Topic<T>& topic, std::string_view key,
                         const std::type_identity_t<T>& value, const PublishOptions& options = {},
                         OnDelivery on_delivery = nullptr) {
    return Queue(Encode(topic, key, value, options), std::move(on_delivery));
  }
  template <class T, std::same_as<Deleted<T>> Tombstone>
  absl::Status SendAsync(const Topic<T>& topic, std::string_view key, Tombstone /*unused*/,
                         const PublishOptions& options = {}, OnDelivery on_delivery = nullptr) {
    return Queue({topic.registered().get(), key, {}, &options}, std::move(on_delivery));
  }
  template <class E, class... Es>
  absl::Status SendAsync(const EventTopic<Es...>& topic, std::string_view key, const E& event,
                         const PublishOptions& options = {}, OnDelivery on_delivery = nullptr) {
    return Queue(Encode(*topic.registered(), topic.Outgoing(key, event), options),
                 std::move(on_delivery));
  }

  // Waits for the outcome of all that was sent before the call. It fails if this Producer has ever
  // lost a record that had no callback.
  absl::Status Flush();
  // The same, but later records are refused, and it gives up once no broker has acknowledged
  // anything for `shutdown.timeout`.
  absl::Status Close();

 protected:
  // Reads neither flags nor the environment.
  explicit Producer(std::string_view name);
  using App::blueprint;
  virtual absl::StatusOr<std::unique_ptr<engine::Outlet>> Connect(
      const std::vector<std::string>& topics);
  virtual absl::Time now() const;

 private:
  struct Encoded {
    const internal::RegisteredTopic* topic;
    std::string_view key;
    std::string_view value;
    const PublishOptions* options;
    absl::Status status = absl::OkStatus();
  };
  // Each thread keeps one, so that a record allocates nothing.
  struct Buffers {
    std::string value;
    PublishOptions options;
  };
  static Buffers& ThreadBuffers();

  template <class T>
  static Encoded Encode(const Topic<T>& typed, std::string_view key, const T& value,
                        const PublishOptions& options) {
    const internal::RegisteredTopic* topic = typed.registered().get();
    if constexpr (std::same_as<T, std::string>) {
      if (topic->transcoder == nullptr) return {topic, key, value, &options};
    }
    Buffers& buffers = ThreadBuffers();
    buffers.value.clear();
    // A format may add a header.
    const bool has_format = topic->transcoder != nullptr;
    if (has_format) buffers.options = options;
    absl::Status status =
        internal::EncodeValue(*topic, value, &buffers.value, &buffers.options.headers);
    return {topic, key, buffers.value, has_format ? &buffers.options : &options, std::move(status)};
  }
  Encoded Encode(const internal::RegisteredEvents& events, const internal::OutgoingEvent& event,
                 const PublishOptions& options);

  absl::Status Address(const Encoded& encoded, engine::Outgoing& record) const;
  absl::Status Queue(const Encoded& encoded, OnDelivery on_delivery);
  absl::StatusOr<Delivery> SendAndWait(const Encoded& encoded);

  std::vector<const internal::RegisteredTopic*> topics_;  // Those that Start has checked.
  std::unique_ptr<kafka::Site> site_;
  std::unique_ptr<engine::Outlet> outlet_;
};

}  // namespace piste
