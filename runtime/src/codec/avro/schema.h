// An Avro schema. Apache's C library reads and writes the bytes, but it knows nothing of defaults,
// logical types or references between schemas, so those are kept here.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "codec/json/document.h"
#include "codec/schemas/schemas.h"

struct avro_value_iface;

namespace piste::codec::avro {

struct Type {
  // clang-format off
  enum Kind { kNull, kBoolean, kInt, kLong, kFloat, kDouble, kBytes, kString,
              kFixed, kEnum, kRecord, kArray, kMap, kUnion };
  // clang-format on

  struct Field {
    std::string name;
    const Type* type;
    std::optional<json::Element> fallback;
  };

  const Type& item() const { return *inner.front(); }
  std::string_view short_name() const { return std::string_view(name).substr(name.rfind('.') + 1); }
  bool takes_null() const;
  // Of a union that has records with a message's name, only those are for that message.
  bool Offers(const Type& branch, std::string_view message) const;
  // For errors, as in "null or long".
  std::string Describe() const;

  Kind kind;
  std::string name;
  std::vector<Field> fields;
  std::vector<const Type*> inner;  // A union's branches, or what an array or a map holds.
  std::vector<std::string> symbols;
  bool is_decimal = false;
  size_t size = 0;               // Of a fixed.
  int64_t ticks_per_second = 0;  // Of a timestamp.
  // The library sets aside room for a union's largest branch. This counts that room in values.
  size_t weight = 1;
};

struct Schema {
  static absl::StatusOr<std::shared_ptr<const Schema>> Parse(const registry::Resolved& source);

  const Type* root = nullptr;
  avro_value_iface* library_class = nullptr;
  std::deque<Type> types;
  std::deque<json::Parser> documents;  // The fields' fallbacks point into these.
};

std::optional<Type::Kind> PrimitiveNamed(std::string_view word);
// The full name that `name` means within the namespace `space`.
std::string Qualify(std::string_view name, std::string_view space);
// The full name that a record, an enum or a fixed defines.
std::string DefinedName(json::Element definition, std::string_view space);
std::string_view NamespaceOf(std::string_view full_name);

}  // namespace piste::codec::avro
