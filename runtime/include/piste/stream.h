#pragma once

#include <absl/time/time.h>

#include <string>
#include <utility>
#include <vector>

#include <piste/errors.h>
#include <piste/event.h>
#include <piste/internal/wiring.h>
#include <piste/topic.h>

namespace piste {

// A processor that App::Stream has added. Its options are set before the app starts.
class StreamOptions {
 public:
  // The setting `on_error` overrides this.
  StreamOptions& OnFailure(ErrorPolicy policy) {
    wiring_.on_error = policy;
    return *this;
  }

  // Takes the event times of an input's records from `time_of(const T&)`, which gives an
  // absl::Time, in place of their timestamps.
  template <class T, class TimeOf>
  StreamOptions& EventTime(const Topic<T>& input, TimeOf time_of) {
    wiring_.event_times[input.name()] = [time_of = std::move(time_of)](const void* message) {
      return absl::Time(time_of(*static_cast<const T*>(message)));
    };
    return *this;
  }

  // Takes them from EventMeta::time.
  template <class... Es>
  StreamOptions& EventTime(const EventTopic<Es...>& input) {
    for (const auto& topic : input.registered()->topics) {
      wiring_.event_times[topic->name] = [](const void* meta) {
        return static_cast<const EventMeta*>(meta)->time.value_or(absl::UnixEpoch());
      };
    }
    return *this;
  }

  // A request may have its reply, or its error event, sent to one of these. They must exist.
  StreamOptions& AllowRepliesTo(const std::vector<std::string>& topics) {
    wiring_.reply_topics.insert(topics.begin(), topics.end());
    return *this;
  }

  // Sets on_error=event, and has the error events go here, not to the failed event's own topic.
  template <class... Es>
  StreamOptions& ErrorsTo(const EventTopic<Es...>& topic) {
    wiring_.errors_to = topic.registered();
    return OnFailure(ErrorPolicy::kEvent);
  }

 private:
  friend class App;
  explicit StreamOptions(internal::StreamWiring& wiring) : wiring_(wiring) {}

  internal::StreamWiring& wiring_;
};

}  // namespace piste
