// From JSON to protobuf's bytes, by proto3's mapping.
#include <absl/container/inlined_vector.h>
#include <google/protobuf/message.h>
#include <google/protobuf/util/json_util.h>

#include <bit>
#include <limits>
#include <memory>
#include <utility>

#include "codec/field_error.h"
#include "codec/json/mapping.h"
#include "codec/json/time_text.h"
#include "codec/limits.h"
#include "codec/wire.h"

namespace piste::codec::json {
namespace {

namespace pb = google::protobuf;

bool KeepsUnknownNumbers(const pb::EnumDescriptor& type) {
#if GOOGLE_PROTOBUF_VERSION >= 4022000
  return !type.is_closed();
#else
  return type.file()->syntax() == pb::FileDescriptor::SYNTAX_PROTO3;
#endif
}

template <class Integer>
bool Holds(Whole number) {
  return number >= std::numeric_limits<Integer>::min() &&
         number <= std::numeric_limits<Integer>::max();
}

bool InRange(const Field& field, Whole number) {
  switch (field.descriptor->cpp_type()) {
    case pb::FieldDescriptor::CPPTYPE_INT64:
      return Holds<int64_t>(number);
    case pb::FieldDescriptor::CPPTYPE_UINT64:
      return Holds<uint64_t>(number);
    case pb::FieldDescriptor::CPPTYPE_UINT32:
      return Holds<uint32_t>(number);
    default:
      return Holds<int32_t>(number);
  }
}

// The member of google.protobuf.Value's oneof that holds such an element.
size_t ValueMember(Element element) {
  if (element.is_null()) return 0;
  if (element.is_number()) return 1;
  if (element.is_string()) return 2;
  if (element.is_bool()) return 3;
  return element.is_object() ? 4 : 5;
}

class WireWriter {
 public:
  explicit WireWriter(std::string& wire) : wire_(wire) {}

  absl::Status error() const { return error_.status(); }

  bool Message(const Shape& shape, Element element) {
    switch (shape.kind) {
      case Shape::kObject:
        return Members(shape, element);
      case Shape::kTimestamp:
        return Time(shape, ParseTimestamp, "a time such as \"2025-01-31T12:00:00Z\"", element);
      case Shape::kDuration:
        return Time(shape, ParseDuration, "a duration such as \"1.5s\"", element);
      case Shape::kSoleField:
        return Member(shape.fields[0], element);
      case Shape::kValue:
        return Single(shape.fields[ValueMember(element)], element);
      case Shape::kDelegated:
        break;
    }
    return Delegate(shape, element);
  }

 private:
  bool Members(const Shape& shape, Element element) {
    const auto object = As<Object>(element);
    if (!object) return error_.Set(Expected("an object", element));
    absl::InlinedVector<const Field*, 32> given(shape.fields.size());
    // Members mostly come in order, and a comparison is cheaper than a look-up.
    const Field* next = shape.fields.data();
    const Field* const end = next + shape.fields.size();
    for (const auto [name, value] : *object) {
      const Field* field = next != end && next->name == name ? next : shape.Find(name);
      if (field == nullptr) continue;
      next = field + 1;
      if (value.is_null() && (!field->takes_null || field->repeated)) continue;
      if (const Field* rival = std::exchange(given[field->slot], field))
        return Clash(*field, *rival) || error_.InField(name);
      if (!Member(*field, value)) return error_.InField(name);
    }
    return true;
  }

  bool Clash(const Field& field, const Field& rival) {
    return error_.Set(&field == &rival
                          ? "it is given twice"
                          : fmt::format("{}, of the same oneof, is given too", rival.name));
  }

  bool Member(const Field& field, Element element) {
    if (!field.repeated) return Single(field, element);
    if (field.is_map) return Entries(field, element);
    const auto array = As<Array>(element);
    if (!array) return error_.Set(Expected("an array", element));
    size_t index = 0;
    for (const Element item : *array) {
      if (!Single(field, item)) return error_.InItem(index);
      ++index;
    }
    return true;
  }

  bool Entries(const Field& field, Element element) {
    const auto object = As<Object>(element);
    if (!object) return error_.Set(Expected("an object", element));
    for (const simdjson::dom::key_value_pair entry : *object) {
      AppendVarint(field.tag, wire_);
      const bool written = Nested([&] {
        return Key(field.shape->fields[0], entry.key) &&
               Single(field.shape->fields[1], entry.value);
      });
      if (!written) return error_.InEntry(entry.key);
    }
    return true;
  }

  bool Key(const Field& field, std::string_view key) {
    AppendVarint(field.tag, wire_);
    if (field.type == FieldType::TYPE_STRING) return Bytes(key);
    if (field.type == FieldType::TYPE_BOOL) {
      if (key == "true" || key == "false") return Varint(key == "true" ? 1 : 0);
    } else if (const auto number = WholeNumber(key); number && InRange(field, *number)) {
      return Integer(field, *number);
    }
    return error_.Set(fmt::format("its key is no {}", field.descriptor->type_name()));
  }

  bool Single(const Field& field, Element element) {
    AppendVarint(field.tag, wire_);
    switch (field.type) {
      case FieldType::TYPE_MESSAGE:
        return Nested([&] { return Message(*field.shape, element); });
      case FieldType::TYPE_ENUM:
        return Enum(field, element);
      case FieldType::TYPE_STRING:
        if (const auto text = As<std::string_view>(element)) return Bytes(*text);
        return error_.Set(Expected("a string", element));
      case FieldType::TYPE_BYTES:
        if (const auto bytes = Base64(element)) return Bytes(*bytes);
        return error_.Set(Expected("bytes in base64", element));
      case FieldType::TYPE_BOOL:
        if (const auto truth = As<bool>(element)) return Varint(*truth ? 1 : 0);
        return error_.Set(Expected("true or false", element));
      case FieldType::TYPE_DOUBLE:
        if (const auto real = RealNumber(element)) return Fixed(std::bit_cast<uint64_t>(*real));
        break;
      case FieldType::TYPE_FLOAT:
        if (const auto real = NarrowRealNumber(element))
          return Fixed(std::bit_cast<uint32_t>(*real));
        break;
      default:
        if (const auto number = WholeNumber(element); number && InRange(field, *number))
          return Integer(field, *number);
    }
    return error_.Set(
        Expected(fmt::format("a number that fits {}", field.descriptor->type_name()), element));
  }

  bool Enum(const Field& field, Element element) {
    if (field.is_null_value && element.is_null()) return Varint(0);
    const pb::EnumDescriptor& type = *field.descriptor->enum_type();
    const auto name = As<std::string_view>(element);
    if (const auto* value = name ? type.FindValueByName(std::string(*name)) : nullptr)
      return Integer(field, value->number());
    const auto number = WholeNumber(element);
    if (number && InRange(field, *number) &&
        (KeepsUnknownNumbers(type) || type.FindValueByNumber(static_cast<int>(*number)))) {
      return Integer(field, *number);
    }
    return error_.Set(name ? fmt::format("{} has no value {:.60}", type.full_name(), Text(element))
                           : Expected(fmt::format("a value of {}", type.full_name()), element));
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

  bool Time(const Shape& shape, std::optional<Seconds> (*parse)(std::string_view),
            std::string_view what, Element element) {
    const std::optional<Seconds> time = parse(As<std::string_view>(element).value_or(""));
    if (!time) return error_.Set(Expected(what, element));
    return Varint(shape.fields[0].tag) && Varint(time->whole) && Varint(shape.fields[1].tag) &&
           Varint(time->nanos);
  }

  bool Delegate(const Shape& shape, Element element) {
    const std::unique_ptr<pb::Message> message(
        pb::MessageFactory::generated_factory()->GetPrototype(shape.descriptor)->New());
    const auto parsed = pb::util::JsonStringToMessage(Text(element), message.get());
    if (!parsed.ok()) return error_.Set(std::string(parsed.message()));
    return message->AppendPartialToString(&wire_);
  }

  // The length comes first, and is known last. Most take one byte.
  template <class Write>
  bool Nested(const Write& write) {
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

  template <class Bits>
  bool Fixed(Bits bits) {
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

}  // namespace

absl::Status JsonToWire(const Shape& shape, Element element, std::string& wire) {
  WireWriter writer(wire);
  return writer.Message(shape, element) ? absl::OkStatus() : writer.error();
}

}  // namespace piste::codec::json
