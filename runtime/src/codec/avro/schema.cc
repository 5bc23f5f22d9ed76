#include "codec/avro/schema.h"

#include <avro.h>

#include <algorithm>
#include <array>
#include <map>
#include <mutex>

#include "codec/field_error.h"
#include "codec/limits.h"
#include "errors.h"

namespace piste::codec::avro {
namespace {

using json::Element;
using json::Member;

constexpr auto kKindNames =
    std::to_array<std::string_view>({"null", "boolean", "int", "long", "float", "double", "bytes",
                                     "string", "fixed", "enum", "record", "array", "map", "union"});
constexpr size_t kMaxTypes = 10'000;

int64_t TicksPerSecond(std::string_view logical_type) {
  if (logical_type == "timestamp-millis") return 1'000;
  if (logical_type == "timestamp-micros") return 1'000'000;
  return logical_type == "timestamp-nanos" ? 1'000'000'000 : 0;
}

class TypeParser {
 public:
  explicit TypeParser(std::deque<Type>& types) : types_(types) {}

  absl::Status error() const { return error_.status(); }

  // Null after an error.
  const Type* Parse(Element element, std::string_view space) {
    if (types_.size() > kMaxTypes) return Fail(fmt::format("it has over {} types", kMaxTypes));
    if (const auto branches = json::As<json::Array>(element)) return Union(*branches, space);
    const auto word = element.is_object() ? Member<std::string_view>(element, "type")
                                          : json::As<std::string_view>(element);
    if (!word) return Fail(json::Expected("a type", element));
    if (const auto kind = PrimitiveNamed(*word)) return Primitive(*kind, element);
    if (element.is_object()) {
      if (word == "record" || word == "error") return Record(element, space);
      if (word == "enum") return Enum(element, space);
      if (word == "fixed") return Fixed(element, space);
      if (word == "array") return Container(Type::kArray, Member(element, "items"), space);
      if (word == "map") return Container(Type::kMap, Member(element, "values"), space);
    }
    for (const std::string& name : {Qualify(*word, space), std::string(*word)}) {
      if (const auto known = named_.find(name); known != named_.end()) return known->second;
    }
    return Fail(fmt::format("the type {} is not defined", Qualify(*word, space)));
  }

 private:
  Type* Fail(std::string problem) {
    error_.Set(std::move(problem));
    return nullptr;
  }

  Type& Add(Type::Kind kind) { return types_.emplace_back(Type{.kind = kind}); }

  const Type* Primitive(Type::Kind kind, Element element) {
    Type& type = Add(kind);
    const auto logical_type = Member<std::string_view>(element, "logicalType");
    type.is_decimal = logical_type == "decimal";
    if (kind == Type::kLong && logical_type) type.ticks_per_second = TicksPerSecond(*logical_type);
    return &type;
  }

  Type* Define(Type::Kind kind, Element element, std::string_view space) {
    if (Member<std::string_view>(element, "name").value_or("").empty())
      return Fail(fmt::format("a {} needs a name", kKindNames[kind]));
    Type& type = Add(kind);
    type.name = DefinedName(element, space);
    if (named_.emplace(type.name, &type).second) return &type;
    return Fail(fmt::format("the type {} is defined twice", type.name));
  }

  const Type* Record(Element element, std::string_view space) {
    if (!Member<json::Array>(element, "fields")) return Fail("a record needs fields");
    Type* record = Define(Type::kRecord, element, space);
    if (record == nullptr) return nullptr;
    for (const Element field : json::Items(element, "fields")) {
      const auto name = Member<std::string_view>(field, "name");
      const auto definition = Member(field, "type");
      if (!name || !definition) return Fail("a field needs a name and a type");
      const Type* type = std::ranges::count(record->fields, *name, &Type::Field::name) == 0
                             ? Parse(*definition, NamespaceOf(record->name))
                             : Fail("it is given twice");
      if (type == nullptr) {
        error_.InField(*name);
        return nullptr;
      }
      record->fields.push_back({std::string(*name), type, Member(field, "default")});
    }
    return record;
  }

  const Type* Enum(Element element, std::string_view space) {
    Type* type = Define(Type::kEnum, element, space);
    if (type == nullptr) return nullptr;
    for (const Element symbol : json::Items(element, "symbols")) {
      const auto text = json::As<std::string_view>(symbol);
      if (!text) return Fail(json::Expected("a symbol", symbol));
      type->symbols.emplace_back(*text);
    }
    return type->symbols.empty() ? Fail("an enum needs symbols") : type;
  }

  const Type* Fixed(Element element, std::string_view space) {
    const auto size = Member<uint64_t>(element, "size");
    if (!size || *size > kMaxValueBytes)
      return Fail(fmt::format("a fixed needs a size of at most {}", kMaxValueBytes));
    Type* type = Define(Type::kFixed, element, space);
    if (type == nullptr) return nullptr;
    type->is_decimal = Member<std::string_view>(element, "logicalType") == "decimal";
    type->size = *size;
    type->weight += *size / 64;
    return type;
  }

  const Type* Container(Type::Kind kind, std::optional<Element> item, std::string_view space) {
    if (!item) return Fail("an array needs items, and a map needs values");
    const Type* inner = Parse(*item, space);
    if (inner == nullptr) return nullptr;
    Type& type = Add(kind);
    type.inner = {inner};
    return &type;
  }

  const Type* Union(json::Array branches, std::string_view space) {
    Type& type = Add(Type::kUnion);
    for (const Element branch : branches) {
      const Type* inner =
          branch.is_array() ? Fail("a union cannot hold one") : Parse(branch, space);
      if (inner == nullptr) return nullptr;
      type.inner.push_back(inner);
    }
    return type.inner.empty() ? Fail("a union needs a branch") : &type;
  }

  std::deque<Type>& types_;
  std::map<std::string, const Type*, std::less<>> named_;
  FieldError error_;
};

// The library makes all of a record's fields at once, so there must be an end to them.
bool CountValues(const Type& type, int depth, size_t& values) {
  values += type.weight;
  return depth <= kMaxDepth && values <= kMaxAvroValues &&
         std::ranges::all_of(type.fields, [&](const Type::Field& field) {
           return CountValues(*field.type, depth + 1, values);
         });
}

// Spells the types out for the library. Names do not touch the bytes, so numbers stand for them.
class Speller {
 public:
  std::string Spell(const Type& type) {
    if (const auto known = numbers_.find(&type); known != numbers_.end())
      return fmt::format("\"t{}\"", known->second);
    const size_t before = weight_;
    weight_ += type.weight;
    if (type.kind == Type::kUnion) {
      std::string text =
          List(type.inner, [&](const Type* branch, size_t) { return Spell(*branch); });
      union_weights[&type] = weight_ - before;
      return text;
    }
    std::string text = fmt::format(R"({{"type":"{}")", kKindNames[type.kind]);
    if (!type.name.empty()) {
      text += fmt::format(R"(,"name":"t{}")", numbers_.size());
      numbers_.emplace(&type, numbers_.size());
    }
    return text + Details(type) + '}';
  }

  std::map<const Type*, size_t> union_weights;

 private:
  std::string Details(const Type& type) {
    switch (type.kind) {
      case Type::kFixed:
        return fmt::format(R"(,"size":{})", type.size);
      case Type::kEnum:
        return R"(,"symbols":)" + List(type.symbols, [](const std::string&, size_t index) {
                 return fmt::format("\"s{}\"", index);
               });
      case Type::kRecord:
        return R"(,"fields":)" + List(type.fields, [&](const Type::Field& field, size_t index) {
                 return fmt::format(R"({{"name":"f{}","type":{}}})", index, Spell(*field.type));
               });
      case Type::kArray:
        return R"(,"items":)" + Spell(type.item());
      case Type::kMap:
        return R"(,"values":)" + Spell(type.item());
      default:
        return "";
    }
  }

  template <class Item, class SpellItem>
  static std::string List(const std::vector<Item>& items, const SpellItem& spell) {
    std::string text = "[";
    for (size_t i = 0; i < items.size(); ++i) text += spell(items[i], i) + ',';
    json::Close(']', text);
    return text;
  }

  std::map<const Type*, size_t> numbers_;
  size_t weight_ = 0;
};

// The library cannot free the class of a recursive schema, so each is made once and kept.
absl::StatusOr<avro_value_iface_t*> ClassOf(const std::string& spelled) {
  static std::mutex mutex;
  static auto& classes = *new std::map<std::string, avro_value_iface_t*>;
  const std::lock_guard lock(mutex);
  if (const auto known = classes.find(spelled); known != classes.end()) return known->second;
  avro_schema_t schema = nullptr;
  if (avro_schema_from_json_length(spelled.data(), spelled.size(), &schema) != 0)
    return absl::InvalidArgumentError(avro_strerror());
  avro_value_iface_t* made = avro_generic_class_from_schema(schema);
  avro_schema_decref(schema);
  if (made == nullptr) return absl::InvalidArgumentError(avro_strerror());
  return classes[spelled] = made;
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Schema>> Schema::Parse(const registry::Resolved& source) {
  auto schema = std::make_shared<Schema>();
  TypeParser parser(schema->types);
  std::vector<std::string_view> texts(source.imports.begin(), source.imports.end());
  texts.emplace_back(source.text);
  for (const std::string_view text : texts) {
    const absl::StatusOr<Element> document = schema->documents.emplace_back().Parse(text);
    if (!document.ok()) return document.status();
    schema->root = parser.Parse(*document, "");
    if (schema->root == nullptr) return parser.error();
  }
  size_t values = 0;
  for (const Type& type : schema->types) {
    if (!CountValues(type, 0, values))
      return absl::InvalidArgumentError(fmt::format("{} holds itself, or is too large", type.name));
  }

  Speller speller;
  const absl::StatusOr<avro_value_iface_t*> made = ClassOf(speller.Spell(*schema->root));
  if (!made.ok()) return made.status();
  schema->library_class = *made;
  for (Type& type : schema->types) {
    if (type.kind == Type::kUnion) type.weight = speller.union_weights[&type];
  }
  return schema;
}

bool Type::Offers(const Type& branch, std::string_view message) const {
  const auto is_namesake = [&](const Type* type) {
    return type->kind == kRecord && type->short_name() == message;
  };
  return is_namesake(&branch) || std::ranges::none_of(inner, is_namesake);
}

bool Type::takes_null() const {
  return kind == kNull || (kind == kUnion && std::ranges::count(inner, kNull, &Type::kind) > 0);
}

std::string Type::Describe() const {
  if (kind == kFixed) return fmt::format("fixed of {} bytes", size);
  if (!name.empty()) return fmt::format("{} {}", kKindNames[kind], name);
  if (inner.empty()) return std::string(kKindNames[kind]);
  if (kind != kUnion) return fmt::format("{} of {}", kKindNames[kind], item().Describe());
  std::string text;
  for (const Type* branch : inner) text += (text.empty() ? "" : " or ") + branch->Describe();
  return text;
}

std::optional<Type::Kind> PrimitiveNamed(std::string_view word) {
  const auto index = std::ranges::find(kKindNames, word) - kKindNames.begin();
  return index <= Type::kString ? std::optional(static_cast<Type::Kind>(index)) : std::nullopt;
}

std::string Qualify(std::string_view name, std::string_view space) {
  if (space.empty() || name.find('.') != std::string_view::npos) return std::string(name);
  return fmt::format("{}.{}", space, name);
}

std::string DefinedName(Element definition, std::string_view space) {
  return Qualify(Member<std::string_view>(definition, "name").value_or(""),
                 Member<std::string_view>(definition, "namespace").value_or(space));
}

std::string_view NamespaceOf(std::string_view full_name) {
  const size_t dot = full_name.rfind('.');
  return dot != std::string_view::npos ? full_name.substr(0, dot) : "";
}

}  // namespace piste::codec::avro
