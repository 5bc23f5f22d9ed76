// The names by which Avro schemas refer to each other's types.
#include "codec/schemas/avro_names.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <vector>

#include "codec/avro/schema.h"
#include "codec/schemas/schema_files.h"

namespace piste::registry {
namespace {

namespace avro = codec::avro;
namespace json = codec::json;
using json::Element;

// Copies an Avro schema, and tells of each named type that it defines or uses.
struct AvroWalk {
  std::string Copy(Element type, std::string_view space) const {
    if (const auto word = json::As<std::string_view>(type))
      return avro::PrimitiveNamed(*word) ? json::Text(type) : on_use(avro::Qualify(*word, space));
    if (type.is_array()) return CopyAll(type, space, &AvroWalk::Copy);
    const std::string_view kind = json::Member<std::string_view>(type, "type").value_or("");
    if (kind == "array") return CopyWith(type, "items", space);
    if (kind == "map") return CopyWith(type, "values", space);
    if (kind != "record" && kind != "error" && kind != "enum" && kind != "fixed")
      return CopyWith(type, "type", space);
    const std::string name = avro::DefinedName(type, space);
    if (!on_definition(name, type)) return json::Quoted(name);
    std::string text = CopyWith(type, "fields", avro::NamespaceOf(name));
    // The copy may stand in another namespace.
    if (!json::Member(type, "namespace"))
      text.insert(1, fmt::format("\"namespace\":{},", json::Quoted(avro::NamespaceOf(name))));
    return text;
  }

  std::string CopyField(Element field, std::string_view space) const {
    return CopyWith(field, "type", space);
  }

  // Only the member `holder` holds types.
  std::string CopyWith(Element element, std::string_view holder, std::string_view space) const {
    const auto object = json::As<json::Object>(element);
    if (!object) return json::Text(element);
    std::string text = "{";
    for (const auto [key, value] : *object) {
      text += json::Quoted(key) + ':';
      text += key != holder        ? json::Text(value)
              : holder == "fields" ? CopyAll(value, space, &AvroWalk::CopyField)
                                   : Copy(value, space);
      text += ',';
    }
    json::Close('}', text);
    return text;
  }

  std::string CopyAll(Element element, std::string_view space,
                      std::string (AvroWalk::*copy)(Element, std::string_view) const) const {
    const auto array = json::As<json::Array>(element);
    if (!array) return json::Text(element);
    std::string text = "[";
    for (const Element item : *array) text += (this->*copy)(item, space) + ',';
    json::Close(']', text);
    return text;
  }

  // Gives whether to copy the definition, or else just its name.
  std::function<bool(const std::string& name, Element type)> on_definition;
  // Gives what stands in the place of the name.
  std::function<std::string(const std::string& name)> on_use;
};

}  // namespace

AvroNames NamesInAvro(Element schema) {
  AvroNames names;
  AvroWalk{[&](const std::string& name, Element) { return names.defined.insert(name).second; },
           [&](const std::string& name) { return *names.used.insert(name).first; }}
      .Copy(schema, "");
  return names;
}

absl::StatusOr<std::string> InlineAvro(const Bundle& bundle, const Draft& draft) {
  std::deque<json::Parser> parsers;
  std::vector<Element> roots;
  std::map<std::string, Element> definitions;
  const AvroWalk survey{
      [&](const std::string& name, Element type) { return definitions.emplace(name, type).second; },
      [](const std::string& name) { return name; }};
  std::vector<const Draft*> drafts = {&draft};
  for (size_t i = 0; i < drafts.size(); ++i) {
    const absl::StatusOr<Element> root = parsers.emplace_back().Parse(drafts[i]->text);
    if (!root.ok()) return root.status();
    survey.Copy(roots.emplace_back(*root), "");
    for (const Draft::Need& need : drafts[i]->needs) {
      if (std::ranges::count(drafts, &bundle[need.index]) == 0)
        drafts.push_back(&bundle[need.index]);
    }
  }
  std::set<std::string> defined;
  AvroWalk walk{[&](const std::string& name, Element) { return defined.insert(name).second; }};
  walk.on_use = [&](const std::string& name) {
    const auto found = definitions.find(name);
    return found != definitions.end() ? walk.Copy(found->second, avro::NamespaceOf(name))
                                      : json::Quoted(name);
  };
  return walk.Copy(roots.front(), "");
}

}  // namespace piste::registry
