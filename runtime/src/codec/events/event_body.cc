#include "codec/events/event_body.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>
#include <simdjson.h>

#include <utility>

#include "codec/events/conventions.h"
#include "codec/transcoders.h"
#include "errors.h"
#include "piste_event.pb.h"

namespace piste::codec {
namespace {

Format FormatOf(const internal::EventsDeclaration& declaration, const std::string& schema) {
  Format::Choices format = declaration.convention.format.choices();
  // The versions of one subject must be compatible, which different events are not.
  if (format.framed && format.subject.empty() && !declaration.has_topic_per_event())
    format.subject = fmt::format("{}-{}", declaration.topic, schema);
  for (std::string* text : {&format.subject, &format.schema_file})
    absl::StrReplaceAll({{std::string(kEventPlaceholder), schema}}, text);
  return Format(std::move(format));
}

}  // namespace

absl::StatusOr<EventBody> EventBody::For(const internal::EventsDeclaration& declaration,
                                         const internal::EventType& event,
                                         const std::shared_ptr<registry::Schemas>& schemas) {
  const bool is_error = event.name.starts_with(internal::kErrorPrefix.view());
  const std::string schema(is_error ? internal::kErrorSchema : event.name);
  const Format format = FormatOf(declaration, schema);
  const auto make = [&](const Format& in, std::shared_ptr<const internal::Transcoder>& made) {
    auto transcoder =
        MakeTranscoder(declaration.TopicOf(schema),
                       event.data.value_or(internal::ValueTypeOf<stored::Failure>()), in, schemas);
    made = transcoder.value_or(nullptr);
    return transcoder.status();
  };
  EventBody body;
  body.path_ = format.choices().path;
  body.is_failure_ = !event.data;
  body.has_fields_ =
      format.choices().kind == Format::Kind::kJson || format.choices().kind == Format::Kind::kAvro;
  PISTE_RETURN_IF_ERROR(make(format, body.transcoder_));
  if (declaration.convention.data_may_be_flat && !body.path_.empty())
    PISTE_RETURN_IF_ERROR(make(format.At(""), body.flat_));
  return body;
}

absl::Status EventBody::Decode(const internal::Record& record, void* data) const {
  if (is_failure_) return DecodeFailure(record, *static_cast<Failure*>(data));
  absl::Status status = transcoder_->Decode(record, data);
  if (status.ok() || flat_ == nullptr) return status;
  const auto nested = Field(record, path_);
  return nested.ok() && !*nested ? flat_->Decode(record, data) : status;
}

absl::Status EventBody::DecodeFailure(const internal::Record& record, Failure& failure) const {
  if (!has_fields_) {
    stored::Failure message;
    PISTE_RETURN_IF_ERROR(transcoder_->Decode(record, &message));
    failure.error = message.error();
    return absl::OkStatus();
  }
  // As a field, since other services' errors need not be strings.
  auto error = Field(record, path_.empty() ? "error" : path_ + ".error");
  if (error.ok() && !*error && flat_ != nullptr) error = Field(record, "error");
  if (error.ok()) failure.error = error->value_or("");
  return error.status();
}

absl::StatusOr<std::optional<std::string>> EventBody::Field(const internal::Record& record,
                                                            const std::string& path) const {
  std::optional<std::string> text;
  PISTE_RETURN_IF_ERROR(transcoder_->ReadEnvelope(record, {&path, 1}, {&text, 1}));
  return text;
}

absl::Status EventBody::Encode(const void* data, std::span<const internal::EnvelopeField> envelope,
                               internal::EventRecord& record) const {
  if (!is_failure_)
    return transcoder_->Encode(data, envelope, &record.value, &record.options.headers);
  stored::Failure message;
  // A cause may quote a record's bytes.
  const std::string& error = static_cast<const Failure*>(data)->error;
  message.set_error(simdjson::validate_utf8(error) ? error : absl::CHexEscape(error));
  return transcoder_->Encode(&message, envelope, &record.value, &record.options.headers);
}

}  // namespace piste::codec
