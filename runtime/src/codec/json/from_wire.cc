// From protobuf's bytes to JSON. The bytes are fresh from the serialiser: known fields come in
// order of number, and any unknown ones after them.
#include <google/protobuf/message.h>
#include <google/protobuf/util/json_util.h>

#include <bit>
#include <cmath>
#include <memory>

#include "codec/field_error.h"
#include "codec/json/mapping.h"
#include "codec/json/time_text.h"
#include "codec/limits.h"
#include "codec/wire.h"

namespace piste::codec::json {
namespace {

namespace pb = google::protobuf;

constexpr int64_t kMaxSafeInteger = (int64_t{1} << 53) - 1;

enum WireType : uint32_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5, kAnyType = 7 };

// One value on the wire. An absent one has neither bits nor bytes, which reads as the default.
struct Item {
  uint64_t bits = 0;
  std::string_view bytes;
};

std::string_view TakeBytes(std::string_view& in, size_t size) {
  const std::string_view bytes = in.substr(0, size);
  in.remove_prefix(bytes.size());
  return bytes;
}

inline Item TakeItem(uint32_t tag, std::string_view& in) {
  const uint32_t type = tag & kAnyType;
  if (type == kVarint) return {.bits = TakeVarint(in).value_or(0)};
  if (type == kDelimited) return {.bytes = TakeBytes(in, TakeVarint(in).value_or(0))};
  const std::string_view bytes = TakeBytes(in, type == kFixed64 ? 8 : 4);
  Item item;
  for (size_t i = 0; i < bytes.size(); ++i)
    item.bits |= uint64_t{static_cast<unsigned char>(bytes[i])} << (8 * i);
  return item;
}

// The next value, if it has this tag.
inline std::optional<Item> Take(uint32_t tag, std::string_view& in) {
  std::string_view rest = in;
  if (TakeVarint(rest) != tag) return std::nullopt;
  in = rest;
  return TakeItem(tag, in);
}

class Printer {
 public:
  Printer(const Format::Choices& format, std::string& out) : format_(format), out_(out) {}

  absl::Status error() const { return error_.status(); }

  bool Message(const Shape& shape, std::string_view in) {
    switch (shape.kind) {
      case Shape::kObject:
        return Members(shape, in);
      case Shape::kTimestamp:
        return Time<pb::Timestamp>(shape, IsTimestamp, in);
      case Shape::kDuration:
        return Time<pb::Duration>(shape, IsDuration, in);
      case Shape::kSoleField:
        return Member(shape.fields[0], in);
      case Shape::kValue:
        return Value(shape, in);
      case Shape::kDelegated:
        break;
    }
    return Delegate(shape, in);
  }

 private:
  bool Members(const Shape& shape, std::string_view in) {
    return Bracketed('{', '}', [&] {
      for (const Field& field : shape.fields) {
        if (std::string_view rest = in; field.has_presence && TakeVarint(rest) != field.tag)
          continue;
        out_.append(field.labels[format_.camel_case ? 1 : 0]);
        if (!Member(field, in)) return error_.InField(field.name);
        out_.push_back(',');
      }
      return true;
    });
  }

  bool Member(const Field& field, std::string_view& in) {
    if (!field.repeated) return Single(field, Take(field.tag, in).value_or(Item()));
    if (field.is_map) return Bracketed('{', '}', [&] { return Entries(field, in); });
    return Bracketed('[', ']', [&] { return Elements(field, in); });
  }

  bool Elements(const Field& field, std::string_view& in) {
    const uint32_t packed_tag = (field.tag & ~kAnyType) | kDelimited;
    std::string_view packed;
    if (packed_tag != field.tag) packed = Take(packed_tag, in).value_or(Item()).bytes;
    for (size_t index = 0;; ++index) {
      const std::optional<Item> item =
          packed.empty() ? Take(field.tag, in) : TakeItem(field.tag, packed);
      if (!item) return true;
      if (!Single(field, *item)) return error_.InItem(index);
      out_.push_back(',');
    }
  }

  bool Entries(const Field& field, std::string_view& in) {
    while (std::optional<Item> entry = Take(field.tag, in)) {
      const size_t start = out_.size();
      if (!Member(field.shape->fields[0], entry->bytes)) return false;
      if (out_[start] != '"') out_.insert(start, 1, '"').push_back('"');
      const size_t key_size = out_.size() - start - 2;
      out_.push_back(':');
      if (!Nested([&] { return Member(field.shape->fields[1], entry->bytes); }))
        return error_.InEntry(std::string_view(out_).substr(start + 1, key_size));
      out_.push_back(',');
    }
    return true;
  }

  bool Single(const Field& field, const Item& item) {
    switch (field.type) {
      case FieldType::TYPE_MESSAGE:
        return Nested([&] { return Message(*field.shape, item.bytes); });
      case FieldType::TYPE_STRING:
        return AppendString(item.bytes, out_) || error_.Set("it is not UTF-8. Make it `bytes`");
      case FieldType::TYPE_BYTES:
        AppendBase64(item.bytes, out_);
        break;
      case FieldType::TYPE_BOOL:
        out_.append(item.bits != 0 ? "true" : "false");
        break;
      case FieldType::TYPE_ENUM:
        Enum(field, static_cast<int32_t>(item.bits));
        break;
      case FieldType::TYPE_DOUBLE:
        AppendReal(std::bit_cast<double>(item.bits), out_);
        break;
      case FieldType::TYPE_FLOAT:
        AppendReal(std::bit_cast<float>(static_cast<uint32_t>(item.bits)), out_);
        break;
      case FieldType::TYPE_INT32:
      case FieldType::TYPE_SFIXED32:
        AppendNumber(static_cast<int32_t>(item.bits), out_);
        break;
      case FieldType::TYPE_SINT32:
        AppendNumber(Unzigzag(item.bits), out_);
        break;
      case FieldType::TYPE_SINT64:
        Wide(Unzigzag(item.bits));
        break;
      case FieldType::TYPE_INT64:
      case FieldType::TYPE_SFIXED64:
        Wide(static_cast<int64_t>(item.bits));
        break;
      case FieldType::TYPE_UINT64:
      case FieldType::TYPE_FIXED64:
        Wide(item.bits);
        break;
      default:
        AppendNumber(item.bits, out_);
    }
    return true;
  }

  template <class Integer>
  void Wide(Integer number) {
    const bool safe = Whole{number} >= -kMaxSafeInteger && Whole{number} <= kMaxSafeInteger;
    const bool quoted = format_.int64_as == Int64As::kString ||
                        (format_.int64_as == Int64As::kNumberIfSafe && !safe);
    if (quoted) out_.push_back('"');
    AppendNumber(number, out_);
    if (quoted) out_.push_back('"');
  }

  void Enum(const Field& field, int32_t number) {
    if (field.is_null_value) {
      out_.append("null");
    } else if (const auto* value = field.descriptor->enum_type()->FindValueByNumber(number)) {
      out_.append("\"").append(value->name()).push_back('"');
    } else {
      AppendNumber(number, out_);
    }
  }

  bool Value(const Shape& shape, std::string_view in) {
    for (const Field& field : shape.fields) {
      const std::optional<Item> item = Take(field.tag, in);
      if (!item) continue;
      if (field.type == FieldType::TYPE_DOUBLE && !std::isfinite(std::bit_cast<double>(item->bits)))
        return error_.Set("a Value that is NaN or infinite would be read as a string");
      return Single(field, *item);
    }
    out_.append("null");
    return true;
  }

  template <class Type>
  bool Time(const Shape& shape, bool (*is_valid)(Seconds), std::string_view in) {
    const Seconds time{static_cast<int64_t>(Take(shape.fields[0].tag, in).value_or(Item()).bits),
                       static_cast<int32_t>(Take(shape.fields[1].tag, in).value_or(Item()).bits)};
    if (!is_valid(time))
      return error_.Set(fmt::format("it is out of range for a {}", shape.descriptor->name()));
    AppendTime<Type>(time, out_);
    return true;
  }

  bool Delegate(const Shape& shape, std::string_view in) {
    const std::unique_ptr<pb::Message> message = shape.NewMessage();
    if (!message->ParseFromArray(in.data(), static_cast<int>(in.size())))
      return error_.Set("it holds a string that is not UTF-8");
    std::string text;
    const auto printed = pb::util::MessageToJsonString(*message, &text);
    out_.append(text);
    return printed.ok() || error_.Set(std::string(printed.message()));
  }

  // What is written must be within both limits of a reader: protobuf's and JSON's.
  template <class Print>
  bool Nested(const Print& print) {
    return Deeper(messages_, print);
  }

  template <class Print>
  bool Bracketed(char open, char close, const Print& print) {
    out_.push_back(open);
    if (!Deeper(brackets_, print)) return false;
    Close(close, out_);
    return true;
  }

  template <class Print>
  bool Deeper(int& depth, const Print& print) {
    if (++depth > kMaxDepth) return error_.Set(fmt::format("it nests deeper than {}", kMaxDepth));
    const bool printed = print();
    --depth;
    return printed;
  }

  const Format::Choices& format_;
  std::string& out_;
  FieldError error_;
  int messages_ = 0;
  int brackets_ =
      format_.path.empty() ? 0 : 1 + static_cast<int>(std::ranges::count(format_.path, '.'));
};

}  // namespace

absl::Status WireToJson(const Shape& shape, std::string_view wire, const Format::Choices& format,
                        std::string& out) {
  Printer printer(format, out);
  return printer.Message(shape, wire) ? absl::OkStatus() : printer.error();
}

}  // namespace piste::codec::json
