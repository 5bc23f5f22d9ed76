// What JSON and Avro need to know of a message type, worked out once from its descriptor.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <google/protobuf/descriptor.h>
#include <google/protobuf/message.h>

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "codec/json/document.h"

namespace piste::codec::json {

using FieldType = google::protobuf::FieldDescriptor::Type;

struct Shape;

struct Field {
  // Of an integer or an enum.
  bool Holds(Whole number) const { return number >= least && number <= most; }

  const google::protobuf::FieldDescriptor* descriptor;
  FieldType type;
  uint32_t tag;  // Of one value, on protobuf's wire.
  bool repeated;
  bool is_map;
  bool has_presence;
  bool is_open_enum;   // It keeps a number that has no name.
  bool is_null_value;  // Of the enum google.protobuf.NullValue.
  bool takes_null;     // JSON's null is a value of it, and not its absence.
  int64_t least;
  uint64_t most;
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
  // Names mostly come in the fields' order, and a comparison is cheaper than a look-up.
  const Field* Find(std::string_view name, size_t likely) const {
    return likely < fields.size() && fields[likely].name == name ? &fields[likely] : Find(name);
  }

  // Of a kDelegated.
  std::unique_ptr<google::protobuf::Message> NewMessage() const;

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
