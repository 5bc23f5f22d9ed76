// From JSON or Avro to protobuf's bytes, by proto3's JSON mapping. Generated code parses those many
// times faster than reflection would set the fields.
#pragma once

#include <absl/container/inlined_vector.h>
#include <google/protobuf/message.h>
#include <google/protobuf/util/json_util.h>

#include <bit>
#include <memory>
#include <utility>

#include "codec/field_error.h"
#include "codec/json/shape.h"
#include "codec/json/source.h"
#include "codec/json/time_text.h"
#include "codec/limits.h"
#include "codec/wire.h"
#include "errors.h"

namespace piste::codec::json {

// Each `source` is a json::Source, or has the same members.
class WireWriter {
 public:
  // Appends to `wire`.
  static absl::Status Write(const Shape& shape, const auto& source, std::string& wire) {
    WireWriter writer(wire);
    return writer.Message(shape, source) ? absl::OkStatus() : writer.error_.status();
  }

 private:
  explicit WireWriter(std::string& wire) : wire_(wire) {}

  bool Message(const Shape& shape, const auto& source) {
    switch (shape.kind) {
      case Shape::kObject:
        return Members(shape, source);
      case Shape::kTimestamp:
        if (const auto time = source.Timestamp()) return Time(shape, *time);
        return error_.Set(source.WhyNoTimestamp());
      case Shape::kDuration:
        if (const auto span = ParseDuration(source.Text().value_or(""))) return Time(shape, *span);
        return error_.Set(source.Expected("a duration such as \"1.5s\""));
      case Shape::kSoleField:
        return Member(shape.fields[0], source);
      case Shape::kValue:
      case Shape::kDelegated:
        break;
    }
    const absl::StatusOr<Element> element = source.AsJson();
    if (!element.ok()) return error_.Set(Cause(element.status()));
    return shape.kind == Shape::kValue
               ? Single(shape.fields[ValueMember(*element)], Source(*element))
               : Delegate(shape, *element);
  }

  bool Members(const Shape& shape, const auto& source) {
    if (!source.is_object()) return error_.Set(source.Expected("an object"));
    absl::InlinedVector<const Field*, 32> given(shape.fields.size());
    size_t next = 0;
    return source.EachMember([&](std::string_view name, const auto& member) {
      const Field* field = shape.Find(name, next);
      if (field == nullptr) return true;
      next = field - shape.fields.data() + 1;
      if (member.is_null() && (!field->takes_null || field->repeated)) return true;
      const Field* rival = std::exchange(given[field->slot], field);
      return (rival != nullptr ? Clash(*field, *rival) : Member(*field, member)) ||
             error_.InField(name);
    });
  }

  bool Clash(const Field& field, const Field& rival) {
    return error_.Set(&field == &rival
                          ? "it is given twice"
                          : fmt::format("{}, of the same oneof, is given too", rival.name));
  }

  bool Member(const Field& field, const auto& source) {
    if (!field.repeated) return Single(field, source);
    if (field.is_map) return Entries(field, source);
    if (!source.is_array()) return error_.Set(source.Expected("an array"));
    return source.EachItem([&](size_t index, const auto& item) {
      return Single(field, item) || error_.InItem(index);
    });
  }

  bool Entries(const Field& field, const auto& source) {
    if (!source.is_object()) return error_.Set(source.Expected("an object"));
    return source.EachMember([&](std::string_view key, const auto& member) {
      AppendVarint(field.tag, wire_);
      const auto entry = [&] {
        return Key(field.shape->fields[0], key) && Single(field.shape->fields[1], member);
      };
      return Nested(entry) || error_.InEntry(key);
    });
  }

  bool Key(const Field& field, std::string_view key) {
    AppendVarint(field.tag, wire_);
    if (field.type == FieldType::TYPE_STRING) return Bytes(key);
    if (field.type == FieldType::TYPE_BOOL) {
      if (key == "true" || key == "false") return Varint(key == "true" ? 1 : 0);
    } else if (const auto number = WholeNumber(key); number && field.Holds(*number)) {
      return Integer(field, *number);
    }
    return error_.Set(fmt::format("its key is no {}", field.descriptor->type_name()));
  }

  bool Single(const Field& field, const auto& source) {
    AppendVarint(field.tag, wire_);
    switch (field.type) {
      case FieldType::TYPE_MESSAGE:
        return Nested([&] { return Message(*field.shape, source); });
      case FieldType::TYPE_ENUM:
        return Enum(field, source);
      case FieldType::TYPE_STRING:
        if (const auto text = source.Text()) return Bytes(*text);
        return error_.Set(source.Expected("a string"));
      case FieldType::TYPE_BYTES:
        if (const auto bytes = source.Bytes()) return Bytes(*bytes);
        return error_.Set(source.Expected(source.kBytes));
      case FieldType::TYPE_BOOL:
        if (const auto truth = source.Truth()) return Varint(*truth ? 1 : 0);
        return error_.Set(source.Expected("true or false"));
      case FieldType::TYPE_DOUBLE:
        if (const auto real = source.Real()) return Fixed(std::bit_cast<uint64_t>(*real));
        break;
      case FieldType::TYPE_FLOAT:
        if (const auto real = Narrowed(source.Real())) return Fixed(std::bit_cast<uint32_t>(*real));
        break;
      default:
        if (const auto number = source.Integer(); number && field.Holds(*number))
          return Integer(field, *number);
    }
    return error_.Set(
        source.Expected(fmt::format("a number that fits {}", field.descriptor->type_name())));
  }

  bool Enum(const Field& field, const auto& source) {
    if (field.is_null_value && source.is_null()) return Varint(0);
    const google::protobuf::EnumDescriptor& type = *field.descriptor->enum_type();
    const std::optional<std::string_view> name = source.Text();
    if (const auto* value = name ? type.FindValueByName(std::string(*name)) : nullptr)
      return Integer(field, value->number());
    const std::optional<Whole> number = source.Integer();
    if (number && field.Holds(*number) &&
        (field.is_open_enum || type.FindValueByNumber(static_cast<int>(*number)))) {
      return Integer(field, *number);
    }
    return error_.Set(name ? fmt::format("{} has no value {:.60}", type.full_name(), Quoted(*name))
                           : source.Expected(fmt::format("a value of {}", type.full_name())));
  }

  bool Integer(const Field& field, Whole number) {
    switch (field.type) {
      case FieldType::TYPE_SINT32:
      case FieldType::TYPE_SINT64:
        return Varint(Zigzag(static_cast<int64_t>(number)));
      case FieldType::TYPE_FIXED32:
      case FieldType::TYPE_SFIXED32:
        return Fixed(static_cast<uint32_t>(number));
      case FieldType::TYPE_FIXED64:
      case FieldType::TYPE_SFIXED64:
        return Fixed(static_cast<uint64_t>(number));
      default:
        return Varint(static_cast<uint64_t>(number));
    }
  }

  bool Time(const Shape& shape, Seconds time) {
    return Varint(shape.fields[0].tag) && Varint(time.whole) && Varint(shape.fields[1].tag) &&
           Varint(time.nanos);
  }

  // The member of google.protobuf.Value's oneof that holds such an element.
  static size_t ValueMember(Element element) {
    if (element.is_null()) return 0;
    if (element.is_number()) return 1;
    if (element.is_string()) return 2;
    if (element.is_bool()) return 3;
    return element.is_object() ? 4 : 5;
  }

  bool Delegate(const Shape& shape, Element element) {
    const std::unique_ptr<google::protobuf::Message> message = shape.NewMessage();
    const auto parsed = google::protobuf::util::JsonStringToMessage(Text(element), message.get());
    if (!parsed.ok()) return error_.Set(std::string(parsed.message()));
    return message->AppendPartialToString(&wire_);
  }

  // The length comes first, and is known last. Most take one byte.
  bool Nested(const auto& write) {
    if (++depth_ > kMaxDepth)
      return error_.Set(fmt::format("messages nest deeper than {}", kMaxDepth));
    wire_.push_back(0);
    const size_t start = wire_.size();
    if (!write()) return false;
    std::string length;
    AppendVarint(wire_.size() - start, length);
    wire_.replace(start - 1, 1, length);
    --depth_;
    return true;
  }

  bool Varint(uint64_t bits) {
    AppendVarint(bits, wire_);
    return true;
  }

  bool Fixed(auto bits) {
    for (size_t i = 0; i < sizeof(bits); ++i) wire_.push_back(static_cast<char>(bits >> (8 * i)));
    return true;
  }

  bool Bytes(std::string_view bytes) {
    AppendVarint(bytes.size(), wire_);
    wire_.append(bytes);
    return true;
  }

  std::string& wire_;
  FieldError error_;
  int depth_ = 0;
};

}  // namespace piste::codec::json
