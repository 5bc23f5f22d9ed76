#pragma once

#include <absl/time/time.h>

#include <utility>

#include <piste/errors.h>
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

 private:
  friend class App;
  explicit StreamOptions(internal::StreamWiring& wiring) : wiring_(wiring) {}

  internal::StreamWiring& wiring_;
};

}  // namespace piste
