#include "records/topic_format.h"

#include <map>
#include <utility>

#include "codec/transcoders.h"
#include "errors.h"
#include "registry/remote_registry.h"

namespace piste::command {

void TopicFormat::Declare(Syntax& syntax) {
  protos_.Declare(syntax);
  syntax.Optional("--type NAME", &type_, "The message, or a number such as int64 or float64");
  syntax.Optional("--format NAME", &kind_, "raw (the default), protobuf, json or avro");
  syntax.Optional("--framed", &choices_.framed, "With Confluent's framing");
  syntax.Optional("--id-in-header", &id_in_header_,
                  "The same, writing the schema's id in a header");
  syntax.Optional("--schema FILE", &choices_.schema_file,
                  "The schema to write with, or that of bare Avro");
  syntax.Optional("--subject NAME", &choices_.subject, "In place of <topic>-value");
  syntax.Optional("--at PATH", &choices_.path, "The value is this field of an envelope");
  syntax.Optional("--camel-case", &choices_.camel_case, "Write a JSON topic's timeMs, not time_ms");
  syntax.Optional("--int64 STYLE", &int64_, "Write a JSON topic's int64 as: number or string");
  syntax.Optional("--ignore-unknown", &ignore_unknown_, "Leave out fields that the message lacks");
}

absl::Status TopicFormat::Open(const std::string& topic, const service::Settings& settings) {
  const absl::StatusOr<Format> format = ChooseFormat();
  if (!format.ok()) return format.status();
  absl::StatusOr<std::unique_ptr<Value>> value = ChooseValue();
  if (!value.ok()) return value.status();
  value_ = *std::move(value);

  const auto schemas = registry::OpenSchemas(settings.registry);
  const auto make = [&](const Value& of, std::shared_ptr<const internal::Transcoder>& transcoder) {
    auto made = codec::MakeTranscoder(topic, of.type(), *format, schemas);
    transcoder = made.value_or(nullptr);
    return Within("the format", made.status());
  };
  if (protos_.given() && has_named_fields() && !ignore_unknown_)
    PISTE_RETURN_IF_ERROR(make(*JsonValue(), verbatim_));
  return make(*value_, transcoder_);
}

absl::StatusOr<Format> TopicFormat::ChooseFormat() {
  using enum Format::Kind;
  const std::map<std::string, Format::Kind> kinds{
      {"", kRaw}, {"raw", kRaw}, {"protobuf", kProtobuf}, {"json", kJson}, {"avro", kAvro}};
  const std::map<std::string, Int64As> styles{
      {"", Int64As::kNumberIfSafe}, {"number", Int64As::kNumber}, {"string", Int64As::kString}};
  if (!kinds.contains(kind_)) return Misuse("--format must be raw, protobuf, json or avro");
  if (!styles.contains(int64_)) return Misuse("--int64 must be number or string");
  choices_.kind = kinds.at(kind_);
  choices_.int64_as = styles.at(int64_);
  if (id_in_header_) choices_.id_in = SchemaIdIn::kHeader;
  choices_.framed |= id_in_header_ || (choices_.kind == kAvro && choices_.schema_file.empty());
  return Format(choices_);
}

absl::StatusOr<std::unique_ptr<Value>> TopicFormat::ChooseValue() {
  if (protos_.given()) {
    PISTE_RETURN_IF_ERROR(protos_.Load());
    const auto message = protos_.Choose(type_);
    if (!message.ok()) return message.status();
    return MessageValue(**message, ignore_unknown_);
  }
  if (choices_.kind == Format::Kind::kProtobuf) return Misuse("protobuf needs --proto FILE");
  if (type_.empty()) return has_named_fields() ? JsonValue() : BytesValue();
  if (auto number = NumberValue(type_); number != nullptr && !has_named_fields()) return number;
  return Misuse(fmt::format("--type {} needs --proto FILE", type_));
}

bool TopicFormat::has_named_fields() const {
  return choices_.kind == Format::Kind::kJson || choices_.kind == Format::Kind::kAvro;
}

absl::Status TopicFormat::Print(const internal::Record& record, std::string& out) {
  if (verbatim_ != nullptr) PISTE_RETURN_IF_ERROR(CheckNothingIsLost(record));
  PISTE_RETURN_IF_ERROR(transcoder_->Decode(record, value_->get()));
  return value_->Print(out);
}

absl::Status TopicFormat::CheckNothingIsLost(const internal::Record& record) {
  std::string text;
  PISTE_RETURN_IF_ERROR(verbatim_->Decode(record, &text));
  const absl::StatusOr<codec::json::Element> root = codec::json::Parser::OfThisThread().Parse(text);
  return root.ok() ? value_->CheckMembers(*root) : root.status();
}

absl::Status TopicFormat::Encode(codec::json::Element value, ExactText text, std::string& bytes,
                                 std::vector<Header>& headers) {
  if (!ignore_unknown_) PISTE_RETURN_IF_ERROR(value_->CheckMembers(value));
  PISTE_RETURN_IF_ERROR(value_->Read(value, text));
  // A transcoder drops a schema's id from the headers, but a copied value still has that schema.
  const bool is_copy = !choices_.framed && !protos_.given() && choices_.path.empty() &&
                       choices_.kind != Format::Kind::kAvro;
  std::vector<Header> none;
  return transcoder_->Encode(value_->get(), {}, &bytes, is_copy ? &none : &headers);
}

}  // namespace piste::command
