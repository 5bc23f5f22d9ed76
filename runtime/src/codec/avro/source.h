#pragma once

#include <absl/status/statusor.h>
#include <avro.h>

#include <optional>
#include <string>
#include <string_view>

#include "codec/avro/schema.h"
#include "codec/field_error.h"
#include "codec/json/time_text.h"
#include "codec/utf8.h"

namespace piste::codec::avro {

// A value within a Datum, with the members of json::Source. A union is its branch, and a record and
// a map are both objects.
class Source {
 public:
  // The value has this type, so none of the library's getters can fail.
  Source(const Type& type, const avro_value_t& value) : type_(&type), value_(value) {
    EnterUnion();
  }

  bool is_null() const { return type_->kind == Type::kNull; }
  bool is_string() const { return type_->kind == Type::kString || type_->kind == Type::kEnum; }
  bool is_object() const { return type_->kind == Type::kRecord || type_->kind == Type::kMap; }
  bool is_array() const { return type_->kind == Type::kArray; }

  std::optional<bool> Truth() const;
  std::optional<json::Whole> Integer() const { return is_integer() ? Long() : IntegerFromOther(); }
  std::optional<double> Real() const;
  std::optional<std::string_view> Text() const {
    std::optional<std::string_view> bytes = Bytes();
    if (!bytes || type_->is_decimal || !IsUtf8(*bytes)) return std::nullopt;
    return bytes;
  }
  std::optional<std::string_view> Bytes() const {
    switch (type_->kind) {
      case Type::kString: {
        const std::string_view terminated = View(value_.iface->get_string);
        return terminated.substr(0, terminated.size() - 1);
      }
      case Type::kBytes:
        return View(value_.iface->get_bytes);
      case Type::kFixed:
        return View(value_.iface->get_fixed);
      case Type::kEnum:
        return type_->symbols[Get(value_.iface->get_enum)];
      default:
        return std::nullopt;
    }
  }
  std::optional<json::Seconds> Timestamp() const;

  bool EachMember(const auto& visit) const {
    for (size_t i = 0, size = Size(); i < size; ++i) {
      if (const Source member(*this, i); !visit(member.name_, member)) return false;
    }
    return true;
  }
  bool EachItem(const auto& visit) const {
    size_t index = 0;
    return EachMember([&](std::string_view, const Source& item) { return visit(index++, item); });
  }

  std::optional<Source> Find(std::string_view path) const;

  absl::StatusOr<json::Element> AsJson() const;
  absl::Status AppendJson(std::string& out) const;

  static constexpr std::string_view kBytes = "bytes";
  std::string Expected(std::string_view what) const;
  std::string WhyNoTimestamp() const;

 private:
  Source(const Source& parent, size_t index) {
    const bool is_field = parent.type_->kind == Type::kRecord;
    const char* key = "";
    avro_value_get_by_index(&parent.value_, index, &value_, is_field ? nullptr : &key);
    type_ = is_field ? parent.type_->fields[index].type : &parent.type_->item();
    name_ = is_field ? std::string_view(parent.type_->fields[index].name) : key;
    EnterUnion();
  }

  void EnterUnion() {
    if (type_->kind != Type::kUnion) return;
    type_ = type_->inner[Get(value_.iface->get_discriminant)];
    value_ = Get(value_.iface->get_current_branch);
  }

  template <class T>
  T Get(int (*getter)(const avro_value_iface_t*, const void*, T*)) const {
    T result{};
    getter(value_.iface, value_.self, &result);
    return result;
  }
  template <class Byte>
  std::string_view View(int (*getter)(const avro_value_iface_t*, const void*, const Byte**,
                                      size_t*)) const {
    const Byte* data = nullptr;
    size_t size = 0;
    getter(value_.iface, value_.self, &data, &size);
    return {static_cast<const char*>(data), size};
  }
  size_t Size() const { return Get(value_.iface->get_size); }
  bool is_integer() const { return type_->kind == Type::kLong || type_->kind == Type::kInt; }
  int64_t Long() const {
    return type_->kind == Type::kLong ? Get(value_.iface->get_long) : Get(value_.iface->get_int);
  }
  std::optional<json::Whole> IntegerFromOther() const;

  bool Print(std::string& out, FieldError& error) const;
  bool PrintChildren(std::string& out, FieldError& error) const;

  const Type* type_;
  avro_value_t value_;
  std::string_view name_;  // As a member.
};

}  // namespace piste::codec::avro
