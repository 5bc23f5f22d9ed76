// The events that a Call publishes: plain ones, replies and error events.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include <piste/event.h>

#include "engine/task/call.h"
#include "engine/task/dead_letter.h"
#include "engine/task/inputs.h"
#include "errors.h"
#include "event_id.h"

namespace piste::engine {
namespace {

const std::string& CorrelationOf(const EventMeta& request) {
  return request.correlation_id.empty() ? request.id : request.correlation_id;
}

// Several times quicker than fmt::format_to.
void AddNumber(auto number, std::string& seed) {
  const fmt::format_int digits(number);
  seed.push_back(' ');
  seed.append(digits.data(), digits.size());
}

// With the timestamp, since a topic that is made again has the same offsets.
void Identify(std::string_view topic, const Record& record, std::string& seed) {
  seed = topic;
  AddNumber(record.offset, seed);
  AddNumber(record.timestamp_ms, seed);
}

// It keeps the name's suffix only for readers who know the mark.
std::string ErrorNameFor(std::string_view failed, const internal::InputWiring& input) {
  const internal::EventsDeclaration& declared = input.events->declaration;
  if (const std::optional<size_t> index = input.events->codec->Find(failed);
      index && declared.convention.suffix_mark != input.errors->declaration.convention.suffix_mark)
    failed = declared.events[*index].name;
  return fmt::format("{}{}", internal::kErrorPrefix.view(), failed);
}

}  // namespace

void Call::Count(Oddity oddity) {
  if (muted()) return;
  Tallies& tallies = *world_.plan.tallies;
  ++(oddity == Oddity::kUnknownEvent ? tallies.unknown_events : tallies.repeated_events);
}

absl::Status Call::SendEvent(const internal::RegisteredEvents& events,
                             const internal::OutgoingEvent& event, const PublishOptions& options) {
  return WriteEvent(events, event, *events.topics[event.index], NextEventSeed(), options);
}

absl::Status Call::SendReply(const internal::RegisteredEvents& events,
                             const internal::OutgoingEvent& event, const PublishOptions& options) {
  const internal::RegisteredTopic& usual = *events.topics[event.index];
  if (request_ == nullptr) {
    return Refuse(usual, absl::FailedPreconditionError(
                             "only the handler of an event can Reply. Use Publish"));
  }
  EventMeta meta = *event.meta;
  if (meta.correlation_id.empty()) meta.correlation_id = CorrelationOf(*request_);
  internal::OutgoingEvent reply = event;
  reply.meta = &meta;
  const internal::RegisteredTopic* topic = ReplyTopic(*request_, usual.name);
  return WriteEvent(events, reply, topic != nullptr ? *topic : usual, NextEventSeed(), options);
}

absl::StatusOr<EventMeta> Call::ReadFailedRequest(const Place& place, const Record& record) const {
  const internal::InputWiring* input = stream_.wiring.InputOf(place.partition.topic);
  if (muted() || input == nullptr || input->errors == nullptr) return EventMeta();
  EventMeta request;
  absl::Status read = input->events->codec->ReadMeta(input->topic, record, request);
  if (absl::IsUnavailable(read)) return read;
  const bool is_error = request.name == internal::kErrorSchema ||
                        request.name.starts_with(internal::kErrorPrefix.view());
  return read.ok() && !is_error ? request : EventMeta();
}

absl::Status Call::AddErrorEvent(const Place& place, const Record& record, const EventMeta& request,
                                 const absl::Status& cause) {
  if (request.name.empty()) return absl::OkStatus();
  const internal::InputWiring* input = stream_.wiring.InputOf(place.partition.topic);
  const std::string name = ErrorNameFor(request.name, *input);
  const internal::RegisteredTopic* topic =
      ReplyTopic(request, input->errors->declaration.TopicOf(name));
  if (topic == nullptr)
    return absl::NotFoundError("an event that has no overload has no topic for errors");
  const Failure failure{BriefCause(cause)};
  const EventMeta meta{.correlation_id = CorrelationOf(request)};
  ++calls_;  // Apart from the outputs of any call.
  Identify(input->topic, record, seed_);
  absl::Status status =
      WriteEvent(*input->errors, {0, name, record.key, &failure, &meta}, *topic, seed_, {});
  refusal_ = absl::OkStatus();
  if (status.ok()) ++world_.plan.tallies->error_events;
  return status;
}

// Null if it is the usual one, and that is not registered.
const internal::RegisteredTopic* Call::ReplyTopic(const EventMeta& request,
                                                  std::string_view usual) const {
  const bool allowed = stream_.wiring.reply_topics.contains(request.reply_to);
  if (!allowed && !muted() && !request.reply_to.empty() && request.reply_to != usual)
    ++world_.plan.tallies->refused_reply_topics;
  const auto& topics = world_.plan.registered;
  const auto found = std::ranges::find(topics, allowed ? request.reply_to : usual,
                                       &internal::RegisteredTopic::name);
  return found != topics.end() ? found->get() : nullptr;
}

// A call that is made again gives its events the same ids. So a reader that also sees aborted
// transactions, as older clients do, can tell a repeat.
std::string_view Call::NextEventSeed() {
  if (std::exchange(last_event_call_, calls_) != calls_) events_in_call_ = 0;
  Identify(topic_, *record_, seed_);
  AddNumber(events_in_call_++, seed_);
  if (record_->offset != internal::kNoOffset) return seed_;
  seed_ += fmt::format(" {} {} {}", due_.state, record_->key, due_.row);
  if (due_.twin != 0) AddNumber(due_.twin, seed_.append(" twin"));
  if (due_.inputs == nullptr) return seed_;
  // A row may fall due twice at one time, with records in between.
  for (const auto& [input, offset] : due_.inputs->offsets()) AddNumber(offset, seed_);
  return seed_;
}

absl::Status Call::WriteEvent(const internal::RegisteredEvents& events,
                              const internal::OutgoingEvent& event,
                              const internal::RegisteredTopic& topic, std::string_view seed,
                              const PublishOptions& options) {
  if (voice_ == Voice::kMutedForGood) return absl::OkStatus();
  if (events.codec == nullptr)
    return Refuse(topic, absl::InvalidArgumentError("its events are not registered"));
  const std::string id = DerivedEventId({seed, instance_, event.name});
  const absl::Time time = options.timestamp ? *options.timestamp : wall_clock();
  internal::EventRecord& record = internal::EventRecord::OfThisThread();
  const absl::Status status =
      events.codec->Encode(event, {id, time, world_.plan.app, instance_}, options, record);
  return status.ok() ? Send(topic, record.key, record.value, record.options)
                     : Refuse(topic, status);
}

}  // namespace piste::engine
