#include "codec/events/conventions.h"

#include <algorithm>
#include <vector>

#include "codec/json/document.h"
#include "errors.h"

namespace piste {
namespace {

Format AtUnlessGiven(const Format& format, std::string_view path) {
  return format.choices().path.empty() ? format.At(path) : format;
}

}  // namespace

Convention NameInHeader(const Format& format) {
  return {.format = format,
          .name = InHeader("event.name"),
          .id = InHeader("event.id"),
          .version = InHeader("event.version"),
          .time = InHeader("event.time"),
          .source = InHeader("event.source"),
          .correlation_id = InHeader("event.correlation_id"),
          .reply_to = InHeader("event.reply_to")};
}

Convention MetaAndData(const Format& format) {
  // An Avro schema for this envelope has no room for more, and its time may be a timestamp.
  const bool avro = format.choices().kind == Format::Kind::kAvro;
  return {.format = AtUnlessGiven(format, "data"),
          .name = InField("meta.name"),
          .id = InField("meta.uuid"),
          .version = InField("meta.version"),
          .time = InField("meta.time"),
          .correlation_id = avro ? NameInHeader().correlation_id : InField("meta.correlation_id"),
          .reply_to = avro ? NameInHeader().reply_to : InField("meta.reply_to"),
          .time_as = avro ? TimeAs::kRfc3339 : TimeAs::kRfc2822,
          .default_version = "1.0"};
}

Convention NameAsKey(const Format& format) {
  return {.format = AtUnlessGiven(format, "payload"),
          .name = InKey(),
          .name_copy = InField("meta.message_name"),
          .id = InField("meta.message_id"),
          .time = InField("meta.timestamp"),
          .source = InField("meta.emitter_service"),
          .instance = InField("meta.emitter_service_id"),
          .correlation_id = InField("meta.callback_id"),
          .reply_to = InField("meta.callback_topic.topic"),
          .time_as = TimeAs::kRfc3339Spaced,
          .data_may_be_flat = format.choices().kind == Format::Kind::kJson,
          .suffix_mark = "#"};
}

Convention TopicPerEvent(const Format& format) {
  Convention convention = NameInHeader(format);
  // A reply may go to a topic that does not tell its name.
  convention.name_copy = convention.name;
  convention.name = InTopic();
  return convention;
}

namespace codec {
namespace {

bool Overlap(const Where& one, const Where& other) {
  if (one.kind != other.kind) return false;
  if (one.kind == Where::kHeader) return one.name == other.name;
  return one.kind == Where::kField &&
         ((one.name + ".").starts_with(other.name + ".") || other.name.starts_with(one.name + "."));
}

absl::Status CheckField(const Where& field, const Format::Choices& format) {
  if (format.kind != Format::Kind::kJson && format.kind != Format::Kind::kAvro) {
    return absl::InvalidArgumentError(
        "only JSON and Avro have envelopes. For this format, use NameInHeader or TopicPerEvent");
  }
  if (format.path.empty())
    return absl::InvalidArgumentError("an envelope needs a field for the data. Add Format::At");
  PISTE_RETURN_IF_ERROR(json::CheckPath(field.name));
  if (!Overlap(field, InField(format.path))) return absl::OkStatus();
  return absl::InvalidArgumentError(
      fmt::format("the field {} overlaps the data, at {}", field.name, format.path));
}

absl::Status CheckPart(const MetaPart& part, const Convention& convention) {
  const Where& where = convention.*part.where;
  if ((where.kind == Where::kKey || where.kind == Where::kTopic) && part.where != &Convention::name)
    return absl::InvalidArgumentError("only the name can be in the key or in the topic");
  if (where.kind == Where::kHeader && where.name.empty())
    return absl::InvalidArgumentError("its header has no name");
  if (where.kind == Where::kField)
    PISTE_RETURN_IF_ERROR(CheckField(where, convention.format.choices()));
  for (const MetaPart& other : kMetaParts) {
    if (other.where == part.where || !Overlap(where, convention.*other.where)) continue;
    return absl::InvalidArgumentError(fmt::format("{} overlaps its {}", where.name, other.name));
  }
  return absl::OkStatus();
}

}  // namespace

bool NeedsNameToRead(const Format& format) {
  return !format.choices().framed && format.choices().kind == Format::Kind::kAvro &&
         format.choices().schema_file.find(kEventPlaceholder) != std::string::npos;
}

absl::Status CheckConvention(const Convention& convention) {
  if (convention.name.kind == Where::kNowhere)
    return absl::InvalidArgumentError("its convention does not say where an event's name is");
  if (convention.name.kind == Where::kField && NeedsNameToRead(convention.format)) {
    return absl::InvalidArgumentError(
        "bare Avro cannot be read until its schema is known, so the name cannot be inside it. Add "
        "Framed(), or give all events one schema file");
  }
  for (const MetaPart& part : kMetaParts)
    PISTE_RETURN_IF_ERROR(
        Within(fmt::format("an event's {}", part.name), CheckPart(part, convention)));
  return absl::OkStatus();
}

}  // namespace codec
}  // namespace piste
