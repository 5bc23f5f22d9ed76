#include <algorithm>
#include <memory>
#include <utility>

#include "codec/avro/datum.h"
#include "codec/field_error.h"
#include "codec/json/time_text.h"
#include "codec/limits.h"

namespace piste::codec::avro {
namespace {

using json::As;
using json::Element;

// A time is rounded down to the schema's unit.
std::optional<int64_t> Integer(const Type& type, Element element) {
  std::optional<json::Whole> number;
  if (element.is_number()) {
    number = json::WholeNumber(element);
  } else if (const auto text = As<std::string_view>(element); text && type.ticks_per_second != 0) {
    if (const auto time = json::ParseTimestamp(*text)) {
      number = json::Whole{time->whole} * type.ticks_per_second +
               time->nanos / (json::kNanosPerSecond / type.ticks_per_second);
    }
  }
  const int64_t most = type.kind == Type::kInt ? INT32_MAX : INT64_MAX;
  if (!number || *number > most || *number < -most - 1) return std::nullopt;
  return static_cast<int64_t>(*number);
}

std::optional<int> Symbol(const Type& type, Element element) {
  const auto found = std::ranges::find(type.symbols, As<std::string_view>(element).value_or(""));
  if (found == type.symbols.end()) return std::nullopt;
  return static_cast<int>(found - type.symbols.begin());
}

// In a schema's default, each character stands for one byte.
std::optional<std::string> Latin1(Element element) {
  const auto text = As<std::string_view>(element);
  if (!text) return std::nullopt;
  std::string bytes;
  for (size_t i = 0; i < text->size(); ++i) {
    const auto lead = static_cast<unsigned char>((*text)[i]);
    if (lead > 0xC3) return std::nullopt;
    bytes.push_back(static_cast<char>(lead < 0x80 ? lead : (lead << 6) | ((*text)[++i] & 0x3F)));
  }
  return bytes;
}

// A message's JSON has the names of its .proto file, and the schema may have the other spelling.
std::string_view KeyOf(const Type::Field& field, const Guide& record) {
  const json::Field* own = record.Member(field.name).field();
  return own != nullptr ? own->name : field.name;
}

std::optional<std::string_view> KeyWithNoField(const Type& record, json::Object object,
                                               const Guide& guide) {
  for (const simdjson::dom::key_value_pair member : object) {
    const auto takes = [&](const Type::Field& field) { return KeyOf(field, guide) == member.key; };
    if (std::ranges::none_of(record.fields, takes)) return member.key;
  }
  return std::nullopt;
}

// A protobuf enum cannot be null, so its first value often stands for that.
bool IsUnspecified(Element element, const Guide& guide) {
  return guide.is(json::FieldType::TYPE_ENUM) &&
         As<std::string_view>(element) == guide.field()->descriptor->enum_type()->value(0)->name();
}

class Filler {
 public:
  absl::Status error() const { return error_.status(); }

  bool Fill(const Type& type, Element element, const Guide& guide, avro_value_t* value) {
    if (++values_ > kMaxAvroValues)
      return error_.Set(fmt::format("it holds more than {} values", kMaxAvroValues));
    if (type.kind == Type::kUnion) return Branch(type, element, guide, value);
    if (type.kind == Type::kRecord && element.is_object())
      return Record(type, element, guide, value);
    if (Suitability(type, element, guide) == 0)
      return error_.Set(json::Expected(type.Describe(), element));
    switch (type.kind) {
      case Type::kBoolean:
        return Done(avro_value_set_boolean(value, *As<bool>(element) ? 1 : 0));
      case Type::kInt:
        return Done(avro_value_set_int(value, static_cast<int32_t>(*Integer(type, element))));
      case Type::kLong:
        return Done(avro_value_set_long(value, *Integer(type, element)));
      case Type::kFloat:
        return Done(avro_value_set_float(value, *json::NarrowRealNumber(element)));
      case Type::kDouble:
        return Done(avro_value_set_double(value, *json::RealNumber(element)));
      case Type::kBytes:
      case Type::kFixed: {
        std::string bytes = *Bytes(element);
        return Done(type.kind == Type::kBytes
                        ? avro_value_set_bytes(value, bytes.data(), bytes.size())
                        : avro_value_set_fixed(value, bytes.data(), bytes.size()));
      }
      case Type::kString: {
        const std::string text(*As<std::string_view>(element));
        return Done(avro_value_set_string_len(value, text.c_str(), text.size() + 1));
      }
      case Type::kEnum:
        return Done(avro_value_set_enum(value, *Symbol(type, element)));
      case Type::kArray:
        return Items(type, *As<json::Array>(element), guide, value);
      case Type::kMap:
        return Entries(type, *As<json::Object>(element), guide, value);
      default:
        return true;
    }
  }

 private:
  // 0 if the type cannot hold the element. Of a union's branches, the first with the most is taken.
  int Suitability(const Type& type, Element element, const Guide& guide) const {
    const auto score = [](bool can_hold, bool is_natural = true) {
      return can_hold ? (is_natural ? 2 : 1) : 0;
    };
    switch (type.kind) {
      case Type::kNull:
        return score(element.is_null() || IsUnspecified(element, guide), element.is_null());
      case Type::kBoolean:
        return score(element.is_bool());
      case Type::kInt:
      case Type::kLong:
        return score(Integer(type, element).has_value(), element.type() != json::Type::DOUBLE);
      case Type::kFloat:
        return score(json::NarrowRealNumber(element).has_value(), false);
      case Type::kDouble:
        return score(json::RealNumber(element).has_value(), element.type() == json::Type::DOUBLE);
      case Type::kBytes:
      case Type::kFixed: {
        const std::optional<std::string> bytes = Bytes(element);
        return score(bytes && (type.kind == Type::kBytes || bytes->size() == type.size),
                     guide.is(json::FieldType::TYPE_BYTES));
      }
      case Type::kString:
        return score(element.is_string() && !guide.is(json::FieldType::TYPE_BYTES));
      case Type::kEnum:
        return score(Symbol(type, element).has_value());
      case Type::kArray:
        return score(element.is_array());
      case Type::kMap:
        return score(element.is_object(), guide.field() != nullptr && guide.field()->is_map);
      default:
        return score(
            element.is_object() && !KeyWithNoField(type, *As<json::Object>(element), guide),
            !guide.shape() || guide.shape()->descriptor->name() == type.short_name());
    }
  }

  std::optional<std::string> Bytes(Element element) const {
    return fallbacks_ > 0 ? Latin1(element) : json::Base64(element);
  }

  bool Branch(const Type& type, Element element, const Guide& guide, avro_value_t* value) {
    const auto suitability = [&](const Type* branch) {
      return Suitability(*branch, element, guide);
    };
    const auto best = std::ranges::max_element(type.inner, {}, suitability);
    if (suitability(*best) == 0) return error_.Set(json::Expected(type.Describe(), element));
    avro_value_t branch;
    return Done(avro_value_set_branch(value, static_cast<int>(best - type.inner.begin()),
                                      &branch)) &&
           ((*best)->kind == Type::kNull || Fill(**best, element, guide, &branch));
  }

  bool Record(const Type& type, Element element, const Guide& guide, avro_value_t* value) {
    if (const auto key = KeyWithNoField(type, *As<json::Object>(element), guide))
      return error_.Set("the schema has no place for it") || error_.InField(*key);
    for (size_t i = 0; i < type.fields.size(); ++i) {
      const Type::Field& field = type.fields[i];
      const Guide inner = guide.Member(field.name);
      const std::optional<Element> member = json::Member(element, KeyOf(field, guide));
      avro_value_t child;
      if (!Done(avro_value_get_by_index(value, i, &child, nullptr)) ||
          !(member ? Fill(*field.type, *member, inner, &child) : Absent(field, inner, &child))) {
        return error_.InField(field.name);
      }
    }
    return true;
  }

  // A field that the message has and leaves unset is null, whatever the default.
  bool Absent(const Type::Field& field, const Guide& guide, avro_value_t* value) {
    const Type& type = *field.type;
    if (type.takes_null() && (guide.field() != nullptr || !field.fallback)) {
      if (type.kind == Type::kNull) return true;
      const auto index =
          std::ranges::find(type.inner, Type::kNull, &Type::kind) - type.inner.begin();
      avro_value_t branch;
      return Done(avro_value_set_branch(value, static_cast<int>(index), &branch));
    }
    if (!field.fallback) return error_.Set("it is not set, and the schema has no null or default");
    if (++fallbacks_ > kMaxDepth) return error_.Set("its default holds itself");
    const bool filled = Fill(type, *field.fallback, Guide(), value);
    --fallbacks_;
    return filled;
  }

  bool Items(const Type& type, json::Array array, const Guide& guide, avro_value_t* value) {
    for (const Element item : array) {
      avro_value_t child;
      size_t index = 0;
      if (!Done(avro_value_append(value, &child, &index)) ||
          !Fill(type.item(), item, guide, &child))
        return error_.InItem(index);
    }
    return true;
  }

  bool Entries(const Type& type, json::Object object, const Guide& guide, avro_value_t* value) {
    for (const auto [key, member] : object) {
      if (key.find('\0') != std::string_view::npos) return error_.Set("a key holds a zero byte");
      avro_value_t child;
      if (!Done(avro_value_add(value, std::string(key).c_str(), &child, nullptr, nullptr)) ||
          !Fill(type.item(), member, guide.Member(key), &child)) {
        return error_.InEntry(key);
      }
    }
    return true;
  }

  bool Done(int code) { return code == 0 || error_.Set("Apache's Avro library cannot hold it"); }

  FieldError error_;
  size_t values_ = 0;
  int fallbacks_ = 0;
};

}  // namespace

absl::Status JsonToAvro(const Schema& schema, Element element, Guide guide, std::string& out) {
  Datum datum(schema);
  if (datum.get() == nullptr) return absl::UnavailableError("no memory to write Avro");
  if (Filler filler; !filler.Fill(*schema.root, element, guide, datum.get())) return filler.error();
  size_t size = 0;
  if (avro_value_sizeof(datum.get(), &size) == 0) {
    const size_t start = out.size();
    out.resize(start + size);
    const std::unique_ptr<avro_writer_t_, decltype(&avro_writer_free)> writer(
        avro_writer_memory(out.data() + start, static_cast<int64_t>(size)), avro_writer_free);
    if (writer != nullptr && avro_value_write(writer.get(), datum.get()) == 0)
      return absl::OkStatus();
  }
  return absl::InvalidArgumentError("Apache's Avro library cannot write it");
}

}  // namespace piste::codec::avro
