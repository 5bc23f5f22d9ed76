#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <piste/context.h>
#include <piste/event.h>
#include <piste/internal/wiring.h>

#include "engine/ports/topic_rules.h"
#include "engine/world.h"

namespace piste::engine {

class Inputs;

// The Context of an instance's Process calls, and the outputs that they have published.
class Call final : public Context {
 public:
  // What tells one Due from another of its key and time, for the ids of the events that it causes.
  struct DueSource {
    std::string_view state;
    std::string_view row;
    const Inputs* inputs = nullptr;
    int64_t twin = 0;  // For those that are alike in all else.
  };

  Call(const World& world, const Stream& stream, int32_t partition);

  void SetTimes(int64_t event_ms, int64_t clock_ms) {
    event_ms_ = event_ms;
    clock_ms_ = closed_ms_ = clock_ms;
  }
  // The clock may have jumped past windows that have not had their turn to close.
  void SetClosedUpTo(int64_t time_ms) { closed_ms_ = time_ms; }
  void SetDueSource(const DueSource& source) { due_ = source; }
  template <class Process>
  absl::Status Make(std::string_view topic, const Record& record, const Process& process) {
    record_ = &record;
    topic_ = topic;
    headers_.reset();
    late_ = false;
    ++calls_;
    Enter(internal::Phase::kHandle);
    absl::Status status = process();
    return refusal_.ok() ? std::move(status) : refusal_;
  }
  // These two are for the worker's thread, and Enter for the one that makes the call.
  void StartTiming() { stopwatch_ = world_.onlooker.StartTiming(); }
  void ReportTiming() {
    if (stopwatch_) world_.onlooker.OnTimed(*std::exchange(stopwatch_, std::nullopt));
  }
  using Context::Enter;

  // Whether the last call came too late for a window.
  bool late() const { return late_; }
  // Those of the last call, which has failed.
  void TakeBackOutputs();
  absl::Status AddDeadLetter(const Record& letter);
  // What an error event about a failed record answers. It has no name unless on_error=event, and
  // the record is a named event that is not itself an error. Fails only if the registry is away.
  absl::StatusOr<EventMeta> ReadFailedRequest(const Place& place, const Record& record) const;
  // Does nothing if the request has no name.
  absl::Status AddErrorEvent(const Place& place, const Record& record, const EventMeta& request,
                             const absl::Status& cause);

  absl::Time wall_clock() const override {
    return absl::FromUnixMillis(past_wall_ms_ ? *past_wall_ms_ : world_.wall_clock());
  }

  // For calls whose outputs have been published before. Publish then sends nothing.
  void set_muted(bool muted) { voice_ = muted ? Voice::kMuted : Voice::kHeard; }
  bool muted() const { return voice_ != Voice::kHeard; }
  // For calls that are known to have succeeded before. Publish then cannot fail either.
  void MuteForGood() { voice_ = Voice::kMutedForGood; }
  // What the wall clock is to show in a replay.
  void set_past_wall(std::optional<int64_t> wall_ms) { past_wall_ms_ = wall_ms; }

  size_t output_bytes() const { return output_bytes_; }
  void TakeOutputs(Transaction& transaction);
  // Moves here what was taken from another Call.
  void AddOutputs(Transaction& outputs);

 private:
  enum class Voice { kHeard, kMuted, kMutedForGood };

  struct Output {
    const internal::RegisteredTopic* topic;
    TopicRules rules;
    RecordQueue records;
    // The last call that published to it, and what it held before.
    uint64_t last_call = 0;
    size_t bytes_before = 0;
  };

  const std::vector<Header>& UnpackHeaders() override;
  absl::Status Send(const internal::RegisteredTopic& topic, std::string_view key,
                    std::string_view value, const PublishOptions& options) override;
  absl::Status Refuse(const internal::RegisteredTopic& topic, const absl::Status& cause) override;
  absl::Status ApplyOptions(const PublishOptions& options, const TopicRules& rules, Record& record);

  // In call_events.cc.
  absl::Status SendEvent(const internal::RegisteredEvents& events,
                         const internal::OutgoingEvent& event,
                         const PublishOptions& options) override;
  absl::Status SendReply(const internal::RegisteredEvents& events,
                         const internal::OutgoingEvent& event,
                         const PublishOptions& options) override;
  void Count(Oddity oddity) override;
  const internal::RegisteredTopic* ReplyTopic(const EventMeta& request,
                                              std::string_view usual) const;
  // Valid until the next.
  std::string_view NextEventSeed();
  absl::Status WriteEvent(const internal::RegisteredEvents& events,
                          const internal::OutgoingEvent& event,
                          const internal::RegisteredTopic& topic, std::string_view seed,
                          const PublishOptions& options);

  const World& world_;
  const Stream& stream_;
  uint64_t calls_ = 0;
  Voice voice_ = Voice::kHeard;
  std::optional<int64_t> past_wall_ms_;
  std::vector<Output> outputs_;
  RecordQueue dead_letters_;
  size_t output_bytes_ = 0;
  std::optional<std::vector<Header>> headers_;
  std::string packed_headers_;
  absl::Status refusal_;
  DueSource due_;
  const std::string instance_;  // As an event's metadata names it.
  std::string seed_;
  uint64_t last_event_call_ = 0;
  uint64_t events_in_call_ = 0;
};

}  // namespace piste::engine
