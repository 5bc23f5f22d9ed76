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

struct MetaHeader {
  const MetaPart* part;
  std::string_view name;
};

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
      const Where& where = convention().*part.where;
      if (where.kind == Where::kHeader) headers_.push_back({&part, where.name});
      if (where.kind != Where::kField) continue;
      fields_.push_back(&part);
      paths_.push_back(where.name);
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

  absl::Status Encode(const OutgoingEvent& event, const EventOrigin& origin,
                      const PublishOptions& options, EventRecord& record) const override {
    absl::Status status = Write(event, origin, options, record);
    if (status.ok() || absl::IsUnavailable(status)) return status;
    // The schemas of events that the app also reads are not checked at start. One that does not fit
    // is no fault of the record in hand, which must wait.
    const absl::Status fits = CheckEnvelopeFits(event.index);
    return fits.ok() ? status : absl::UnavailableError(fits.message());
  }

  absl::Status ReadMeta(std::string_view topic, const Record& record,
                        EventMeta& meta) const override {
    Clear(meta);
    const Where::Kind name_in = convention().name.kind;
    if (name_in == Where::kKey) meta.name = record.key;
    if (name_in == Where::kTopic) meta.name = topic.substr(declaration_.topic.size() + 1);
    for (std::string_view packed = record.packed_headers; !packed.empty();) {
      const auto [name, text] = state::TakeHeader(packed);
      if (const MetaPart* part = PartInHeader(name)) Take(*part, text, meta);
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

  const MetaPart* PartInHeader(std::string_view name) const {
    const auto found = std::ranges::find(headers_, name, &MetaHeader::name);
    return found != headers_.end() ? found->part : nullptr;
  }

  absl::Status Write(const OutgoingEvent& event, const EventOrigin& origin,
                     const PublishOptions& options, EventRecord& record) const {
    record.key = convention().name.kind == Where::kKey ? event.name : event.key;
    record.options.timestamp = options.timestamp;
    WriteHeaders(event, origin, options.headers, record.options.headers);
    absl::InlinedVector<internal::EnvelopeField, kMetaParts.size()> envelope;
    for (size_t i = 0; i < fields_.size(); ++i) {
      const MetaPart& part = *fields_[i];
      if (part.where == &Convention::time && convention().time_as == TimeAs::kMilliseconds) {
        envelope.push_back({paths_[i], absl::ToUnixMillis(TimeOf(event, origin))});
      } else if (const auto text = TextOf(part, event, origin, convention()); !text.empty()) {
        envelope.push_back({paths_[i], text});
      }
    }
    return bodies_[event.index].Encode(event.data, envelope, record);
  }

  // Over those of the last event, whose strings mostly have the room.
  void WriteHeaders(const OutgoingEvent& event, const EventOrigin& origin,
                    const std::vector<Header>& given, std::vector<Header>& headers) const {
    size_t count = 0;
    const auto next = [&]() -> Header& {
      return count++ < headers.size() ? headers[count - 1] : headers.emplace_back();
    };
    for (const Header& header : given) {
      // Metadata that was copied from an input is about another event.
      if (PartInHeader(header.name) == nullptr) next() = header;
    }
    for (const auto& [part, name] : headers_) {
      const std::string_view text = TextOf(*part, event, origin, convention());
      if (text.empty()) continue;
      Header& header = next();
      if (header.name != name) header.name = name;
      if (header.value != text) header.value = text;
    }
    headers.resize(count);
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
    EventRecord record;
    const absl::Status status = Write({index, event.name, {}, event.blank, &meta},
                                      {id, absl::UnixEpoch(), "source", "instance"}, {}, record);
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
  std::vector<MetaHeader> headers_;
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
