#include "codec/events/event_codec.h"

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "codec/events/conventions.h"
#include "codec/events/event_body.h"
#include "codec/events/event_time.h"
#include "errors.h"
#include "state/record_queue.h"

namespace piste::codec {
namespace {

using internal::EventOrigin;
using internal::EventRecord;
using internal::OutgoingEvent;
using internal::Record;

// Room for a small event with its metadata.
constexpr size_t kUsualEnvelopeBytes = 320;

// Leaves the strings their memory.
void Clear(EventMeta& meta) {
  meta.time.reset();
  for (const MetaPart& part : kMetaParts) {
    if (part.text != nullptr) (meta.*part.text).clear();
  }
}

void Take(const MetaPart& part, std::string_view text, EventMeta& meta) {
  if (part.where == &Convention::time) meta.time = ReadEventTime(text);
  if (part.text != nullptr) meta.*part.text = text;
}

absl::Time TimeOf(const OutgoingEvent& event, const EventOrigin& origin) {
  return event.meta->time.value_or(origin.time);
}

std::string_view TextOf(const MetaPart& part, const OutgoingEvent& event, const EventOrigin& origin,
                        const Convention& convention) {
  if (part.where == &Convention::name || part.where == &Convention::name_copy) return event.name;
  if (part.where == &Convention::time)
    return WriteEventTime(TimeOf(event, origin), convention.time_as);
  if (const std::string& given = event.meta->*part.text; !given.empty()) return given;
  if (part.where == &Convention::id) return origin.id;
  if (part.where == &Convention::version) return convention.default_version;
  if (part.where == &Convention::source) return origin.source;
  return part.where == &Convention::instance ? origin.instance : std::string_view();
}

class ConventionCodec final : public internal::EventCodec {
 public:
  ConventionCodec(internal::EventsDeclaration declaration, std::vector<EventBody> bodies)
      : declaration_(std::move(declaration)), bodies_(std::move(bodies)) {
    for (const internal::EventType& event : declaration_.events)
      indexes_.emplace(event.name, indexes_.size());
    for (const MetaPart& part : kMetaParts) {
      if ((convention().*part.where).kind != Where::kField) continue;
      fields_.push_back(&part);
      paths_.push_back((convention().*part.where).name);
    }
  }

  absl::Status PrepareToWrite() const override {
    for (size_t i = 0; i < bodies_.size(); ++i) {
      absl::Status status = bodies_[i].transcoder().PrepareToWrite();
      if (status.ok()) status = CheckEnvelopeFits(i);
      PISTE_RETURN_IF_ERROR(
          Within(fmt::format("the event {}", declaration_.events[i].name), status));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<EventRecord> Encode(const OutgoingEvent& event, const EventOrigin& origin,
                                     std::vector<Header> headers) const override {
    absl::StatusOr<EventRecord> record = Write(event, origin, std::move(headers));
    if (record.ok() || absl::IsUnavailable(record.status())) return record;
    // The schemas of events that the app also reads are not checked at start. One that does not fit
    // is no fault of the record in hand, which must wait.
    const absl::Status fits = CheckEnvelopeFits(event.index);
    return fits.ok() ? record.status() : absl::UnavailableError(fits.message());
  }

  absl::Status ReadMeta(std::string_view topic, const Record& record,
                        EventMeta& meta) const override {
    Clear(meta);
    const Where::Kind name_in = convention().name.kind;
    if (name_in == Where::kKey) meta.name = record.key;
    if (name_in == Where::kTopic) meta.name = topic.substr(declaration_.topic.size() + 1);
    for (const MetaPart& part : kMetaParts) {
      const Where& where = convention().*part.where;
      if (where.kind != Where::kHeader) continue;
      const std::string_view text = state::LastHeader(record.packed_headers, where.name);
      if (!text.empty()) Take(part, text, meta);
    }
    absl::Status status = ReadFields(record, meta);
    if (!meta.time && record.timestamp_ms >= 0)
      meta.time = absl::FromUnixMillis(record.timestamp_ms);
    // Decode meets any other fault again, if the event is of interest.
    return name_in == Where::kField || absl::IsUnavailable(status) ? status : absl::OkStatus();
  }

  std::optional<size_t> Find(std::string_view name) const override {
    auto found = indexes_.find(name);
    if (found == indexes_.end() && !convention().suffix_mark.empty())
      found = indexes_.find(name.substr(0, name.find(convention().suffix_mark)));
    return found != indexes_.end() ? std::optional(found->second) : std::nullopt;
  }

  absl::Status Decode(size_t index, const Record& record, void* data) const override {
    return bodies_[index].Decode(record, data);
  }

 private:
  const Convention& convention() const { return declaration_.convention; }

  absl::StatusOr<EventRecord> Write(const OutgoingEvent& event, const EventOrigin& origin,
                                    std::vector<Header> headers) const {
    EventRecord record{.key = convention().name.kind == Where::kKey ? event.name : event.key,
                       .value = {},
                       .headers = std::move(headers)};
    absl::InlinedVector<internal::EnvelopeField, kMetaParts.size()> envelope;
    for (const MetaPart& part : kMetaParts) {
      const Where& where = convention().*part.where;
      if (where.kind != Where::kHeader && where.kind != Where::kField) continue;
      const std::string_view text = TextOf(part, event, origin, convention());
      if (where.kind == Where::kHeader) {
        // One that was copied from an input is about another event.
        std::erase_if(record.headers, [&](const Header& old) { return old.name == where.name; });
        if (text.empty()) continue;
        record.headers.reserve(kMetaParts.size());
        record.headers.push_back({where.name, std::string(text)});
      } else if (part.where == &Convention::time && convention().time_as == TimeAs::kMilliseconds) {
        envelope.push_back({where.name, absl::ToUnixMillis(TimeOf(event, origin))});
      } else if (!text.empty()) {
        envelope.push_back({where.name, text});
      }
    }
    if (!envelope.empty()) record.value.reserve(kUsualEnvelopeBytes);
    PISTE_RETURN_IF_ERROR(bodies_[event.index].Encode(event.data, envelope, record));
    return record;
  }

  absl::Status ReadFields(const Record& record, EventMeta& meta) const {
    if (fields_.empty() || internal::IsNull(record.value)) return absl::OkStatus();
    const std::optional<size_t> index = NeedsNameToRead(convention().format) ? Find(meta.name) : 0;
    if (!index) return absl::OkStatus();
    thread_local std::array<std::optional<std::string>, kMetaParts.size()> texts;
    PISTE_RETURN_IF_ERROR(bodies_[*index].transcoder().ReadEnvelope(record, paths_, texts));
    for (size_t i = 0; i < fields_.size(); ++i) {
      if (texts[i]) Take(*fields_[i], *texts[i], meta);
    }
    return absl::OkStatus();
  }

  // By writing a blank event. Its data may well not do, which says nothing about the envelope.
  absl::Status CheckEnvelopeFits(size_t index) const {
    if (fields_.empty() || convention().format.choices().kind != Format::Kind::kAvro)
      return absl::OkStatus();
    const internal::EventType& event = declaration_.events[index];
    const std::string id = internal::RandomEventId();
    const EventMeta meta{.version = "1", .correlation_id = id, .reply_to = declaration_.topic};
    absl::Status status = Write({index, event.name, {}, event.blank, &meta},
                                {id, absl::UnixEpoch(), "source", "instance"}, {})
                              .status();
    const std::string cause = Cause(status);
    if (!cause.starts_with("the field ") ||
        cause.starts_with("the field " + convention().format.choices().path))
      return absl::OkStatus();
    return absl::FailedPreconditionError(fmt::format(
        "its metadata does not fit the schema: {}. Change the schema or the Convention", cause));
  }

  const internal::EventsDeclaration declaration_;
  const std::vector<EventBody> bodies_;
  std::map<std::string_view, size_t> indexes_;
  // The parts that are in the envelope.
  std::vector<const MetaPart*> fields_;
  std::vector<std::string> paths_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<const internal::EventCodec>> MakeEventCodec(
    const internal::EventsDeclaration& declaration,
    const std::shared_ptr<registry::Schemas>& schemas) {
  PISTE_RETURN_IF_ERROR(CheckConvention(declaration.convention));
  if (declaration.open_ended && !declaration.has_topic_per_event())
    return absl::InvalidArgumentError("AndAllOthers is of use only with TopicPerEvent");
  std::vector<EventBody> bodies;
  for (const internal::EventType& event : declaration.events) {
    absl::StatusOr<EventBody> body = EventBody::For(declaration, event, schemas);
    PISTE_RETURN_IF_ERROR(Within(fmt::format("the event {}", event.name), body.status()));
    bodies.push_back(*std::move(body));
  }
  return std::make_shared<const ConventionCodec>(declaration, std::move(bodies));
}

}  // namespace piste::codec
