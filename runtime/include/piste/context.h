// What a Process call can see and do.
#pragma once

#include <absl/status/status.h>
#include <absl/time/time.h>

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <piste/codec.h>
#include <piste/internal/record.h>
#include <piste/internal/stopwatch.h>
#include <piste/topic.h>

namespace piste {

namespace internal {
template <class T, class Row>
class DueRows;
class EventHandler;
struct OutgoingEvent;
struct RegisteredEvents;

// Unpacking headers is a tenth of the work on a small record, so a program that never calls
// Context::headers is spared it. The code that does call it sets this flag as it is loaded.
extern bool headers_are_asked_for;
template <class>
inline const bool kAsksForHeaders = (headers_are_asked_for = true);
}  // namespace internal

struct EventMeta;
template <class... Es>
class EventTopic;

struct Header {
  std::string name;
  std::optional<std::string> value;  // Kafka allows a null value.

  bool operator==(const Header&) const = default;
};

struct PublishOptions {
  std::vector<Header> headers;
  std::optional<absl::Time> timestamp;  // By default, the time at which the record is sent.
};

// The null key, which differs from the empty key "". Such a record may go to any partition.
inline constexpr std::string_view kNoKey;

// Valid, with all that it returns, until Process returns.
class Context {
 public:
  // Any bytes. For a record with no key it is kNoKey, which reads as empty.
  std::string_view key() const { return record_->key; }
  bool has_key() const { return !internal::IsNull(record_->key); }
  std::string_view topic() const { return topic_; }
  int32_t partition() const { return partition_; }
  int64_t offset() const { return record_->offset; }
  absl::Time timestamp() const { return absl::FromUnixMillis(record_->timestamp_ms); }
  template <class Use = void>
  const std::vector<Header>& headers() {
    static_cast<void>(&internal::kAsksForHeaders<Use>);
    return UnpackHeaders();
  }

  // The record's timestamp, or what StreamOptions::EventTime takes from it. For a Due, which has no
  // topic, offset or headers, it is a timer's time or a window's last millisecond.
  absl::Time event_time() const { return absl::FromUnixMillis(event_ms_); }
  // The partition's clock, or the event time while there is none. Only a processor with Timers,
  // Windows or a TTL has one, from its second record on.
  absl::Time clock() const { return absl::FromUnixMillis(clock_ms_ >= 0 ? clock_ms_ : event_ms_); }
  // In TestApp, the test's own.
  virtual absl::Time wall_clock() const = 0;

  // The output commits together with this record's offset and its changes to state. If Publish
  // fails, so does the record, whatever Process returns.
  template <class T>
  absl::Status Publish(const Topic<T>& topic, std::string_view key,
                       const std::type_identity_t<T>& value, const PublishOptions& options = {}) {
    Enter(internal::Phase::kEncode);
    encoded_.clear();
    if (topic.topic_->transcoder != nullptr) return Transcode(*topic.topic_, key, &value, options);
    absl::Status status = Codec<T>::Encode(value, &encoded_);
    if (!status.ok()) return Refuse(*topic.topic_, status);
    return Send(*topic.topic_, key, encoded_, options);
  }

  // Publishes a tombstone: pass Deleted<T>(). Its type is deduced so that `{}` never means one.
  template <class T, std::same_as<Deleted<T>> Tombstone>
  absl::Status Publish(const Topic<T>& topic, std::string_view key, Tombstone /*tombstone*/,
                       const PublishOptions& options = {}) {
    return Send(*topic.topic_, key, {}, options);
  }

  // Publishes a named event.
  template <class E, class... Es>
  absl::Status Publish(const EventTopic<Es...>& topic, std::string_view key, const E& event,
                       const PublishOptions& options = {}) {
    Enter(internal::Phase::kEncode);
    return SendEvent(*topic.registered(), topic.Outgoing(key, event), options);
  }

  // Answers the event in hand, under its key, and with its correlation id or else its id. The reply
  // goes to `topic`, unless the request names one that StreamOptions::AllowRepliesTo has allowed.
  template <class E, class... Es>
  absl::Status Reply(const EventTopic<Es...>& topic, const E& event,
                     const PublishOptions& options = {}) {
    Enter(internal::Phase::kEncode);
    return SendReply(*topic.registered(), topic.Outgoing(key(), event), options);
  }

  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

 protected:
  enum class Oddity { kUnknownEvent, kRepeatedEvent };

  explicit Context(int32_t partition) : partition_(partition) {}
  ~Context() = default;

  void Enter(internal::Phase phase) {
    if (stopwatch_) [[unlikely]]
      stopwatch_->Enter(phase);
  }

  const internal::Record* record_ = nullptr;
  std::string_view topic_;
  int64_t event_ms_ = 0;
  int64_t clock_ms_ = 0;
  int64_t closed_ms_ = 0;  // The windows that are due by then have closed.
  bool late_ = false;
  const EventMeta* request_ = nullptr;            // Null unless an event is in hand.
  std::optional<internal::Stopwatch> stopwatch_;  // For a record that is being timed.

 private:
  template <Encodable T>
  friend class Windows;
  template <class T, class Row>
  friend class internal::DueRows;
  friend class internal::EventHandler;

  absl::Status Transcode(const internal::RegisteredTopic& topic, std::string_view key,
                         const void* value, const PublishOptions& options);

  virtual const std::vector<Header>& UnpackHeaders() = 0;
  virtual absl::Status Send(const internal::RegisteredTopic& topic, std::string_view key,
                            std::string_view value, const PublishOptions& options) = 0;
  virtual absl::Status Refuse(const internal::RegisteredTopic& topic,
                              const absl::Status& cause) = 0;
  virtual absl::Status SendEvent(const internal::RegisteredEvents& events,
                                 const internal::OutgoingEvent& event,
                                 const PublishOptions& options) = 0;
  virtual absl::Status SendReply(const internal::RegisteredEvents& events,
                                 const internal::OutgoingEvent& event,
                                 const PublishOptions& options) = 0;
  virtual void Count(Oddity oddity) = 0;

  int32_t partition_;
  std::string encoded_;
};

}  // namespace piste
