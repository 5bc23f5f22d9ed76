// What JSON needs to know of a message type, worked out once from its descriptor.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <google/protobuf/descriptor.h>

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace piste::codec::json {

using FieldType = google::protobuf::FieldDescriptor::Type;

struct Shape;

struct Field {
  const google::protobuf::FieldDescriptor* descriptor;
  FieldType type;
  uint32_t tag;  // Of one value, on protobuf's wire.
  bool repeated;
  bool is_map;
  bool has_presence;
  bool is_null_value;  // Of the enum google.protobuf.NullValue.
  bool takes_null;     // JSON's null is a value of it, and not its absence.
  size_t slot;         // The members of a oneof share one.
  const Shape* shape;  // Of a message or a map's entry.
  std::string name;
  std::string camel_name;
  std::array<std::string, 2> labels;  // "name": and "camelName":
};

struct Shape {
  enum Kind {
    kObject,
    kTimestamp,
    kDuration,
    kSoleField,  // Wrappers, Struct and ListValue are written as their one field.
    kValue,
    kDelegated,  // Any and FieldMask are left to protobuf.
  };

  // By either spelling.
  const Field* Find(std::string_view name) const {
    const auto found = by_name.find(name);
    return found != by_name.end() ? found->second : nullptr;
  }

  const google::protobuf::Descriptor* descriptor;
  Kind kind;
  std::vector<Field> fields;  // In order of number.
  absl::flat_hash_map<std::string_view, const Field*> by_name;
};

// It lasts as long as the process, and so must the descriptor.
const Shape& ShapeOf(const google::protobuf::Descriptor& descriptor);

// The shape, and all that its fields lead to.
std::vector<const Shape*> Reachable(const Shape& root);

}  // namespace piste::codec::json
