// Avro as a topic's format.
#include <algorithm>
#include <map>
#include <mutex>
#include <set>
#include <shared_mutex>
#include <utility>

#include "codec/avro/datum.h"
#include "codec/body.h"
#include "codec/field_error.h"
#include "codec/json/mapping.h"
#include "errors.h"

namespace piste::codec {
namespace {

using avro::Type;
using json::Field;
using json::Shape;
using CppType = google::protobuf::FieldDescriptor::CppType;
using SharedSchema = std::shared_ptr<const avro::Schema>;

constexpr size_t kMaxKeptSchemas = 1000;

// Whether each field of a message has a place in the schema, and each field of the schema a value.
class AvroSchemaCheck {
 public:
  absl::Status Run(const Shape& shape, const Type& root, std::string_view path) {
    return At(root, path, shape) ? absl::OkStatus()
                                 : absl::FailedPreconditionError(error_.status().message());
  }

 private:
  // The first branch that is not null gives the error.
  template <class Check>
  bool AnyBranch(const Type& type, const Check& check) {
    if (type.kind != Type::kUnion) return check(type);
    std::optional<FieldError> first;
    for (const Type* branch : type.inner) {
      error_ = {};
      if (check(*branch)) return true;
      if (!first && branch->kind != Type::kNull) first = error_;
    }
    error_ = first.value_or(error_);
    return false;
  }

  bool At(const Type& envelope, std::string_view path, const Shape& shape) {
    if (path.empty()) return AnyBranch(envelope, [&](const Type& t) { return Message(shape, t); });
    const std::string_view name = json::TakeName(path);
    return AnyBranch(envelope, [&](const Type& record) {
      const auto field = std::ranges::find(record.fields, name, &Type::Field::name);
      return (field != record.fields.end() ? At(*field->type, path, shape) : NoPlace()) ||
             error_.InField(name);
    });
  }

  bool Message(const Shape& shape, const Type& type) {
    switch (shape.kind) {
      case Shape::kObject:
        return type.kind == Type::kRecord ? Record(shape, type) : Differs("a message", type);
      case Shape::kTimestamp:
        return type.ticks_per_second != 0 || type.kind == Type::kString ||
               Differs("a Timestamp", type);
      case Shape::kDuration:
        return type.kind == Type::kString || Differs("a Duration", type);
      case Shape::kSoleField:
        return Fits(shape.fields[0], type);
      default:
        return true;  // Only each value tells.
    }
  }

  bool Record(const Shape& shape, const Type& record) {
    // A type that holds itself fits if the rest of it does.
    if (!assumed_.emplace(&shape, &record).second) return true;
    const auto has_place = [&](const Field& field) {
      const auto place = std::ranges::find_if(record.fields, [&](const Type::Field& other) {
        return shape.Find(other.name) == &field;
      });
      return (place != record.fields.end() ? Fits(field, *place->type) : NoPlace()) ||
             error_.InField(field.name);
    };
    const auto has_value = [&](const Type::Field& field) {
      return shape.Find(field.name) != nullptr || field.fallback || field.type->takes_null() ||
             error_.Set("the message lacks it, and the schema has no null or default") ||
             error_.InField(field.name);
    };
    if (std::ranges::all_of(shape.fields, has_place) &&
        std::ranges::all_of(record.fields, has_value))
      return true;
    assumed_.erase({&shape, &record});
    return false;
  }

  bool Fits(const Field& field, const Type& place) {
    return AnyBranch(place, [&](const Type& type) {
      if (!field.repeated) return FitsOne(field, type);
      if (field.is_map)
        return type.kind == Type::kMap ? Fits(field.shape->fields[1], type.item())
                                       : Differs("a map", type);
      if (type.kind != Type::kArray) return Differs("repeated", type);
      return AnyBranch(type.item(), [&](const Type& item) { return FitsOne(field, item); });
    });
  }

  bool FitsOne(const Field& field, const Type& type) {
    const auto either = [&](Type::Kind one, Type::Kind other) {
      return type.kind == one || type.kind == other || Differs(field.descriptor->type_name(), type);
    };
    switch (field.descriptor->cpp_type()) {
      case CppType::CPPTYPE_MESSAGE:
        return Message(*field.shape, type);
      case CppType::CPPTYPE_ENUM:
        return either(Type::kEnum, Type::kString) && HasSymbols(field, type);
      case CppType::CPPTYPE_STRING:
        return field.type == json::FieldType::TYPE_BYTES ? either(Type::kBytes, Type::kFixed)
                                                         : either(Type::kString, Type::kEnum);
      case CppType::CPPTYPE_BOOL:
        return either(Type::kBoolean, Type::kBoolean);
      case CppType::CPPTYPE_FLOAT:
      case CppType::CPPTYPE_DOUBLE:
        return either(Type::kFloat, Type::kDouble);
      default:
        return either(Type::kInt, Type::kLong);
    }
  }

  // But for the first value, which often means "unspecified".
  bool HasSymbols(const Field& field, const Type& type) {
    const auto& values = *field.descriptor->enum_type();
    for (int i = 1; type.kind == Type::kEnum && i < values.value_count(); ++i) {
      if (std::ranges::count(type.symbols, values.value(i)->name()) == 0)
        return error_.Set(fmt::format("the schema has no symbol {}", values.value(i)->name()));
    }
    return true;
  }

  bool NoPlace() { return error_.Set("the schema has no place for it"); }
  bool Differs(std::string_view ours, const Type& theirs) {
    return error_.Set(fmt::format("it is {}, and the schema says {}", ours, theirs.Describe()));
  }

  std::set<std::pair<const Shape*, const Type*>> assumed_;
  FieldError error_;
};

std::string& EmptyText() {
  thread_local std::string text;
  text.clear();
  return text;
}

class AvroBody final : public Body {
 public:
  AvroBody(json::Mapping mapping, SharedSchema from_file,
           std::shared_ptr<registry::Schemas> schemas)
      : mapping_(std::move(mapping)),
        from_file_(std::move(from_file)),
        schemas_(std::move(schemas)) {}

  absl::Status Decode(const Frame& frame, void* value) const override {
    std::string& text = EmptyText();
    PISTE_RETURN_IF_ERROR(ToJson(frame, guide(), text));
    return mapping_.Read(text, value);
  }

  absl::Status ReadEnvelope(const Frame& frame, std::span<const std::string> paths,
                            std::span<std::optional<std::string>> texts) const override {
    std::string& text = EmptyText();
    PISTE_RETURN_IF_ERROR(ToJson(frame, {}, text));
    return json::ReadEnvelope(text, paths, texts);
  }

  absl::StatusOr<std::string> Adopt(const registry::Resolved& source) override {
    absl::StatusOr<SharedSchema> schema = avro::Schema::Parse(source);
    if (!schema.ok()) return schema.status();
    if (const Shape* shape = mapping_.shape()) {
      PISTE_RETURN_IF_ERROR(
          Within(fmt::format("{} does not fit the schema", mapping_.type_name()),
                 AvroSchemaCheck().Run(*shape, *(*schema)->root, mapping_.format().path)));
    }
    for_writing_ = *std::move(schema);
    return "";
  }

  absl::Status Encode(const void* value, std::span<const EnvelopeField> envelope,
                      std::string* bytes) const override {
    std::string& text = EmptyText();
    PISTE_RETURN_IF_ERROR(mapping_.Print(value, envelope, text));
    const absl::StatusOr<json::Element> root = json::Parser::OfThisThread().Parse(text);
    return root.ok() ? avro::JsonToAvro(*for_writing_, *root, guide(), *bytes) : root.status();
  }

 private:
  avro::Guide guide() const { return {mapping_.format().path, mapping_.shape()}; }

  absl::Status ToJson(const Frame& frame, const avro::Guide& guide, std::string& text) const {
    const bool framed = mapping_.format().framed;
    const absl::StatusOr<SharedSchema> schema = framed ? WritersSchema(frame.id) : from_file_;
    if (!schema.ok()) return schema.status();
    absl::Status status = avro::AvroToJson(**schema, frame.payload, guide, text);
    if (status.ok()) return status;
    return Within(!framed && LooksFramed(frame.payload)
                      ? "it starts as Confluent's framing does, so the topic may need Framed(). "
                        "As bare Avro"
                      : "as Avro",
                  status);
  }

  absl::StatusOr<SharedSchema> WritersSchema(const registry::SchemaId& id) const {
    {
      const std::shared_lock lock(mutex_);
      if (const auto known = by_id_.find(id); known != by_id_.end()) return known->second;
    }
    const absl::StatusOr<registry::Resolved> source = schemas_->Poll(id);
    if (!source.ok()) return source.status();
    if (source->type != registry::SchemaType::kAvro) {
      return absl::InvalidArgumentError(fmt::format(
          "its schema is {}, and the topic is registered as Avro", NameOf(source->type)));
    }
    absl::StatusOr<SharedSchema> schema = avro::Schema::Parse(*source);
    // A registry takes only valid schemas, so the fault is not the record's.
    if (!schema.ok())
      return absl::UnavailableError("cannot use the registry's schema: " + Cause(schema.status()));
    const std::lock_guard lock(mutex_);
    if (by_id_.size() == kMaxKeptSchemas) by_id_.clear();
    return by_id_[id] = *schema;
  }

  const json::Mapping mapping_;
  const SharedSchema from_file_;
  const std::shared_ptr<registry::Schemas> schemas_;
  SharedSchema for_writing_;
  mutable std::shared_mutex mutex_;
  mutable std::map<registry::SchemaId, SharedSchema> by_id_;
};

}  // namespace

MadeBody MakeAvroBody(const BodyOptions& options) {
  Format::Choices format = options.format;
  format.int64_as = Int64As::kNumber;
  absl::StatusOr<json::Mapping> mapping = json::Mapping::For(options.type, format);
  if (!mapping.ok()) return mapping.status();
  if (format.framed && options.schemas == nullptr) return registry::NoRegistry();
  if (!format.framed && !options.schema_from_file)
    return absl::InvalidArgumentError("bare Avro needs the name of a schema file");
  absl::StatusOr<SharedSchema> from_file = SharedSchema();
  if (options.schema_from_file) from_file = avro::Schema::Parse(*options.schema_from_file);
  PISTE_RETURN_IF_ERROR(Within(format.schema_file, from_file.status()));
  return std::make_unique<AvroBody>(*std::move(mapping), *std::move(from_file), options.schemas);
}

}  // namespace piste::codec
