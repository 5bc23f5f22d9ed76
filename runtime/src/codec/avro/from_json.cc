#include "codec/avro/from_json.h"

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <utility>

#include "codec/avro/guide.h"
#include "codec/field_error.h"
#include "codec/json/time_text.h"
#include "codec/limits.h"

namespace piste::codec::avro {
namespace {

using json::As;
using json::Element;

// From a real number, or from a time, which is rounded down to the schema's unit.
std::optional<int64_t> Converted(const Type& type, Element element) {
  std::optional<json::Whole> number;
  if (element.is_number()) {
    number = json::WholeNumber(element);
  } else if (const auto text = As<std::string_view>(element); text && type.ticks_per_second != 0) {
    if (const auto time = json::ParseTimestamp(*text)) {
      number = json::Whole{time->whole} * type.ticks_per_second +
               time->nanos / (json::kNanosPerSecond / type.ticks_per_second);
    }
  }
  if (!number || *number > INT64_MAX || *number < INT64_MIN) return std::nullopt;
  return static_cast<int64_t>(*number);
}

inline std::optional<int64_t> Integer(const Type& type, Element element) {
  const std::optional<int64_t> number =
      element.type() == json::Type::INT64 ? As<int64_t>(element) : Converted(type, element);
  if (!number || (type.kind == Type::kInt && !std::in_range<int32_t>(*number))) return std::nullopt;
  return number;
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

// A field of a record, and the member of an object that goes into it.
struct Place {
  Guide guide;
  std::string_view key;
  std::optional<Element> member;

  bool is_filled() const { return member.has_value(); }
};
using Places = absl::InlinedVector<Place, 8>;

// Makes a place for each field. Gives the first key that has none.
std::optional<std::string_view> Match(const Type& record, json::Object object, const Guide& guide,
                                      Places& places) {
  places.resize(record.fields.size());
  for (size_t i = 0; i < places.size(); ++i) {
    const std::string& name = record.fields[i].name;
    const json::Field* own = (places[i].guide = guide.Member(name, i)).field();
    // A message's JSON has its .proto file's names, and the schema may have the other spelling.
    places[i].key = own != nullptr ? own->name : name;
  }
  auto next = places.begin();  // Members mostly come in order.
  for (const simdjson::dom::key_value_pair member : object) {
    if (next == places.end() || next->key != member.key)
      next = std::ranges::find(places, member.key, &Place::key);
    if (next == places.end()) return member.key;
    next++->member = member.value;
  }
  return std::nullopt;
}

bool LacksNeededField(const Type& record, const Places& places) {
  for (size_t i = 0; i < places.size(); ++i) {
    const Type::Field& field = record.fields[i];
    if (!places[i].is_filled() && !field.fallback && !field.type->takes_null()) return true;
  }
  return false;
}

// How well a type suits an element, from worst to best.
enum Fit {
  kUnfit,
  kIncomplete,  // Writing it fails, with an error that names the missing field.
  kPossible,
  kPossibleAndFull,  // Each of the record's fields is given.
  kNatural,
  kNaturalAndFull,
};

Fit RecordSuitability(const Type& record, json::Object object, const Guide& guide) {
  Places places;
  if (Match(record, object, guide, places)) return kUnfit;
  if (LacksNeededField(record, places)) return kIncomplete;
  const bool full = std::ranges::all_of(places, &Place::is_filled);
  if (guide.shape()) return full ? kPossibleAndFull : kPossible;
  return full ? kNaturalAndFull : kNatural;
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
    switch (type.kind) {
      case Type::kUnion:
        return Branch(type, element, guide, value);
      case Type::kRecord:
        if (const auto object = As<json::Object>(element))
          return Record(type, *object, guide, value);
        break;
      case Type::kArray:
        if (const auto array = As<json::Array>(element)) return Items(type, *array, guide, value);
        break;
      case Type::kMap:
        if (const auto object = As<json::Object>(element))
          return Entries(type, *object, guide, value);
        break;
      case Type::kInt:
      case Type::kLong:
        if (const auto number = Integer(type, element)) {
          return Done(type.kind == Type::kLong
                          ? avro_value_set_long(value, *number)
                          : avro_value_set_int(value, static_cast<int32_t>(*number)));
        }
        break;
      default:
        if (Suitability(type, element, guide) != kUnfit) return Done(Set(type, element, value));
    }
    return error_.Set(json::Expected(type.Describe(), element));
  }

 private:
  // The element suits the type, which holds no other.
  int Set(const Type& type, Element element, avro_value_t* value) const {
    switch (type.kind) {
      case Type::kBoolean:
        return avro_value_set_boolean(value, *As<bool>(element) ? 1 : 0);
      case Type::kFloat:
        return avro_value_set_float(value, *json::NarrowRealNumber(element));
      case Type::kDouble:
        return avro_value_set_double(value, *json::RealNumber(element));
      case Type::kBytes:
      case Type::kFixed: {
        std::string bytes = *Bytes(element);
        return type.kind == Type::kBytes ? avro_value_set_bytes(value, bytes.data(), bytes.size())
                                         : avro_value_set_fixed(value, bytes.data(), bytes.size());
      }
      case Type::kString:
        // The library counts the zero byte that ends it.
        return avro_value_set_string_len(value, element.get_c_str().value_unsafe(),
                                         element.get_string_length().value_unsafe() + 1);
      case Type::kEnum:
        return avro_value_set_enum(value, *Symbol(type, element));
      default:
        return 0;
    }
  }

  // Of a union's branches, the first with the best is taken.
  Fit Suitability(const Type& type, Element element, const Guide& guide) const {
    const auto score = [](bool can_hold, bool is_natural = true) {
      if (!can_hold) return kUnfit;
      return is_natural ? kNatural : kPossible;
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
        return element.is_object() ? RecordSuitability(type, *As<json::Object>(element), guide)
                                   : kUnfit;
    }
  }

  std::optional<std::string> Bytes(Element element) const {
    return fallbacks_ > 0 ? Latin1(element) : json::Base64(element);
  }

  bool Branch(const Type& type, Element element, const Guide& guide, avro_value_t* value) {
    const bool is_message = element.is_object() && guide.shape() != nullptr;
    const auto suitability = [&](const Type* branch) {
      if (is_message && !type.Offers(*branch, guide.shape()->descriptor->name())) return kUnfit;
      return Suitability(*branch, element, guide);
    };
    const auto best = std::ranges::max_element(type.inner, {}, suitability);
    if (suitability(*best) == kUnfit) return error_.Set(json::Expected(type.Describe(), element));
    avro_value_t branch;
    return Done(avro_value_set_branch(value, static_cast<int>(best - type.inner.begin()),
                                      &branch)) &&
           ((*best)->kind == Type::kNull || Fill(**best, element, guide, &branch));
  }

  bool Record(const Type& type, json::Object object, const Guide& guide, avro_value_t* value) {
    Places places;
    if (const auto key = Match(type, object, guide, places))
      return error_.Set("the schema has no place for it") || error_.InField(*key);
    for (size_t i = 0; i < type.fields.size(); ++i) {
      const Type::Field& field = type.fields[i];
      const auto& [inner, key, member] = places[i];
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

absl::Status FillFromJson(const Type& root, Element element, const Guide& guide,
                          avro_value_t* value) {
  Filler filler;
  return filler.Fill(root, element, guide, value) ? absl::OkStatus() : filler.error();
}

}  // namespace piste::codec::avro
