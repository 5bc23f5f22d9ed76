// JSON as a topic's format.
#include <algorithm>
#include <utility>

#include "codec/body.h"
#include "codec/field_error.h"
#include "codec/json/mapping.h"
#include "errors.h"

namespace piste::codec {
namespace {

using json::Element;
using json::Field;
using json::Member;
using json::Shape;
using CppType = google::protobuf::FieldDescriptor::CppType;

// Whether what is written suits a JSON Schema's `type`, `properties`, `items`, `required` and
// `additionalProperties`. Its other keywords, $ref among them, are not looked at.
class JsonSchemaCheck {
 public:
  explicit JsonSchemaCheck(const Format::Choices& format) : format_(format) {}

  absl::Status Run(const Shape& shape, Element root) {
    std::optional schema = root;
    for (std::string_view path = format_.path; schema && !path.empty();)
      schema = Property(*schema, json::TakeName(path));
    if (!schema || Message(shape, *schema)) return absl::OkStatus();
    return absl::FailedPreconditionError(error_.status().message());
  }

 private:
  static std::optional<Element> Property(Element schema, std::string_view name) {
    const auto properties = Member(schema, "properties");
    return properties ? Member(*properties, name) : std::nullopt;
  }

  const std::string& Spelling(const Field& field) const {
    return format_.camel_case ? field.camel_name : field.name;
  }

  bool Message(const Shape& shape, Element schema) {
    if (shape.kind == Shape::kTimestamp || shape.kind == Shape::kDuration)
      return Allows(schema, "string");
    if (shape.kind == Shape::kSoleField) return Fits(shape.fields[0], schema);
    if (shape.kind != Shape::kObject) return true;
    if (!Allows(schema, "object") || !HasRequired(shape, schema)) return false;
    const bool closed = Member<bool>(schema, "additionalProperties") == false &&
                        !Member(schema, "patternProperties");
    for (const Field& field : shape.fields) {
      const auto property = Property(schema, Spelling(field));
      if (!property && closed) error_.Set("the schema has no place for it");
      if (property ? !Fits(field, *property) : closed) return error_.InField(Spelling(field));
    }
    return true;
  }

  bool HasRequired(const Shape& shape, Element schema) {
    for (const Element required : json::Items(schema, "required")) {
      const std::string_view name = json::As<std::string_view>(required).value_or("");
      const Field* field = shape.Find(name);
      if (field != nullptr && Spelling(*field) == name) continue;
      error_.Set(field == nullptr ? "the schema requires it, and the message lacks it"
                                  : "the schema requires this spelling. Add or drop CamelCase()");
      return error_.InField(name);
    }
    return true;
  }

  bool Fits(const Field& field, Element schema) {
    if (!field.repeated) return FitsOne(field, schema);
    if (field.is_map) return Allows(schema, "object");
    const auto items = Member(schema, "items");
    return Allows(schema, "array") && (!items || FitsOne(field, *items));
  }

  bool FitsOne(const Field& field, Element schema) {
    switch (field.descriptor->cpp_type()) {
      case CppType::CPPTYPE_MESSAGE:
        return Message(*field.shape, schema);
      case CppType::CPPTYPE_STRING:
      case CppType::CPPTYPE_ENUM:
        return Allows(schema, field.is_null_value ? "null" : "string");
      case CppType::CPPTYPE_BOOL:
        return Allows(schema, "boolean");
      case CppType::CPPTYPE_FLOAT:
      case CppType::CPPTYPE_DOUBLE:
        return Allows(schema, "number");
      case CppType::CPPTYPE_INT64:
      case CppType::CPPTYPE_UINT64:
        return Allows(schema, format_.int64_as == Int64As::kString ? "string" : "integer");
      default:
        return Allows(schema, "integer");
    }
  }

  bool Allows(Element schema, std::string_view written) {
    const auto type = Member(schema, "type");
    const auto matches = [&](Element allowed) {
      const auto name = json::As<std::string_view>(allowed);
      return name == written || (name == "number" && written == "integer");
    };
    return !type || matches(*type) || std::ranges::any_of(json::Items(schema, "type"), matches) ||
           error_.Set(fmt::format("it is written as \"{}\", and the schema says {}", written,
                                  json::Text(*type)));
  }

  const Format::Choices& format_;
  FieldError error_;
};

class JsonBody final : public Body {
 public:
  explicit JsonBody(json::Mapping mapping) : mapping_(std::move(mapping)) {}

  absl::Status Decode(const Frame& frame, void* value) const override {
    PISTE_RETURN_IF_ERROR(CheckBare(frame));
    return mapping_.Read(frame.payload, value);
  }

  absl::Status ReadEnvelope(const Frame& frame, std::span<const std::string> paths,
                            std::span<std::optional<std::string>> texts) const override {
    PISTE_RETURN_IF_ERROR(CheckBare(frame));
    const absl::StatusOr<Element> root = json::Parser::OfThisThread().ParseAndKeep(frame.payload);
    return root.ok() ? json::ReadEnvelope(json::Source(*root), paths, texts) : root.status();
  }

  std::optional<registry::Bundle> OwnSchema() const override {
    return registry::Bundle{{.type = registry::SchemaType::kJson,
                             .text = fmt::format(R"({{"title":"{}"}})", mapping_.type_name())}};
  }

  absl::StatusOr<std::string> Adopt(const registry::Resolved& schema) override {
    json::Parser parser;
    const absl::StatusOr<Element> root = parser.Parse(schema.text);
    if (!root.ok()) return root.status();
    if (mapping_.shape() == nullptr) return "";
    PISTE_RETURN_IF_ERROR(Within(fmt::format("{} does not fit the schema", mapping_.type_name()),
                                 JsonSchemaCheck(mapping_.format()).Run(*mapping_.shape(), *root)));
    return "";
  }

  absl::Status Encode(const void* value, std::span<const EnvelopeField> envelope,
                      std::string* bytes) const override {
    return mapping_.Print(value, envelope, *bytes);
  }

 private:
  absl::Status CheckBare(const Frame& frame) const {
    if (mapping_.format().framed || !LooksFramed(frame.payload)) return absl::OkStatus();
    return absl::InvalidArgumentError(
        "it starts as Confluent's framing does. Register the topic with piste::Json().Framed()");
  }

  const json::Mapping mapping_;
};

}  // namespace

MadeBody MakeJsonBody(const BodyOptions& options) {
  Format::Choices format = options.format;
  // A schema gives a field one type.
  if (format.framed && format.int64_as == Int64As::kNumberIfSafe)
    format.int64_as = Int64As::kNumber;
  absl::StatusOr<json::Mapping> mapping = json::Mapping::For(options.type, format);
  if (!mapping.ok()) return mapping.status();
  return std::make_unique<JsonBody>(*std::move(mapping));
}

}  // namespace piste::codec
