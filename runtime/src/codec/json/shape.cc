#include "codec/json/shape.h"

#include <google/protobuf/wire_format_lite.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

namespace piste::codec::json {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using google::protobuf::internal::WireFormatLite;
using Shapes = std::map<const Descriptor*, Shape>;

Shape::Kind KindOf(const Descriptor& type) {
  if (type.file()->package() != "google.protobuf") return Shape::kObject;
  const std::string_view name = type.name();
  if (name == "Timestamp") return Shape::kTimestamp;
  if (name == "Duration") return Shape::kDuration;
  if (name == "Value") return Shape::kValue;
  if (name == "Any" || name == "FieldMask") return Shape::kDelegated;
  const bool is_wrapper = type.file()->name() == "google/protobuf/wrappers.proto";
  return is_wrapper || name == "Struct" || name == "ListValue" ? Shape::kSoleField : Shape::kObject;
}

bool IsOpen(const google::protobuf::EnumDescriptor& type) {
#if GOOGLE_PROTOBUF_VERSION >= 4022000
  return !type.is_closed();
#else
  return type.file()->syntax() == google::protobuf::FileDescriptor::SYNTAX_PROTO3;
#endif
}

std::pair<int64_t, uint64_t> RangeOf(const FieldDescriptor& field) {
  switch (field.cpp_type()) {
    case FieldDescriptor::CPPTYPE_INT64:
      return {INT64_MIN, INT64_MAX};
    case FieldDescriptor::CPPTYPE_UINT64:
      return {0, UINT64_MAX};
    case FieldDescriptor::CPPTYPE_UINT32:
      return {0, UINT32_MAX};
    default:
      return {INT32_MIN, INT32_MAX};
  }
}

const Shape& Build(const Descriptor& type, Shapes& shapes);

Field BuildField(const FieldDescriptor& field, Shapes& shapes) {
  const Shape* shape = field.message_type() ? &Build(*field.message_type(), shapes) : nullptr;
  const bool is_null_value =
      field.enum_type() && field.enum_type()->full_name() == "google.protobuf.NullValue";
  const auto* oneof = field.containing_oneof();
  const auto wire_type =
      WireFormatLite::WireTypeForFieldType(static_cast<WireFormatLite::FieldType>(field.type()));
  const auto [least, most] = RangeOf(field);
  return {.descriptor = &field,
          .type = field.type(),
          .tag = WireFormatLite::MakeTag(field.number(), wire_type),
          .repeated = field.is_repeated(),
          .is_map = field.is_map(),
          .has_presence = field.has_presence(),
          .is_open_enum = field.enum_type() && IsOpen(*field.enum_type()),
          .is_null_value = is_null_value,
          .takes_null = is_null_value || (shape != nullptr && shape->kind == Shape::kValue),
          .least = least,
          .most = most,
          .slot = static_cast<size_t>(oneof != nullptr ? oneof->field(0)->index() : field.index()),
          .shape = shape,
          .name = std::string(field.name()),
          .camel_name = std::string(field.json_name()),
          .labels = {Quoted(field.name()) + ':', Quoted(field.json_name()) + ':'}};
}

const Shape& Build(const Descriptor& type, Shapes& shapes) {
  const auto [place, is_new] = shapes.try_emplace(&type);
  Shape& shape = place->second;
  if (!is_new) return shape;
  shape.descriptor = &type;
  shape.kind = KindOf(type);
  for (int i = 0; i < type.field_count(); ++i)
    shape.fields.push_back(BuildField(*type.field(i), shapes));
  std::ranges::sort(shape.fields, {}, &Field::tag);
  for (const Field& field : shape.fields) shape.by_name.emplace(field.name, &field);
  for (const Field& field : shape.fields) shape.by_name.emplace(field.camel_name, &field);
  return shape;
}

}  // namespace

std::unique_ptr<google::protobuf::Message> Shape::NewMessage() const {
  return std::unique_ptr<google::protobuf::Message>(
      google::protobuf::MessageFactory::generated_factory()->GetPrototype(descriptor)->New());
}

const Shape& ShapeOf(const Descriptor& descriptor) {
  static std::mutex mutex;
  // Never destroyed, since a handler may outlast main.
  static auto& shapes = *new Shapes;
  const std::lock_guard lock(mutex);
  return Build(descriptor, shapes);
}

std::vector<const Shape*> Reachable(const Shape& root) {
  std::vector<const Shape*> shapes = {&root};
  for (size_t i = 0; i < shapes.size(); ++i) {
    for (const Field& field : shapes[i]->fields) {
      if (field.shape != nullptr && std::ranges::count(shapes, field.shape) == 0)
        shapes.push_back(field.shape);
    }
  }
  return shapes;
}

}  // namespace piste::codec::json
