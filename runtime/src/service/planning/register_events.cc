// App::Register for events.
#include <piste/app.h>

#include <utility>

#include "codec/events/conventions.h"
#include "codec/events/event_codec.h"
#include "codec/schemas/schemas.h"
#include "errors.h"
#include "service/planning/blueprint.h"
#include "service/planning/events.h"

namespace piste {
namespace {

absl::StatusOr<Where> ParseWhere(std::string_view text) {
  if (text == "key") return InKey();
  if (text == "topic") return InTopic();
  if (text == "none") return Where();
  const std::string_view name = text.substr(text.find(':') + 1);
  if (text.starts_with("header:")) return InHeader(name);
  if (text.starts_with("field:")) return InField(name);
  return absl::InvalidArgumentError("give field:PATH, header:NAME, key, topic or none");
}

absl::Status SetPart(std::string_view name, std::string_view value, Convention& convention) {
  const absl::StatusOr<Where> where = ParseWhere(value);
  if (!where.ok()) return where.status();
  if (name == "data") {
    if (where->kind != Where::kField && where->kind != Where::kNowhere)
      return absl::InvalidArgumentError("give field:PATH, or none for the whole value");
    convention.format = convention.format.At(where->name);
    return absl::OkStatus();
  }
  std::string known = "topic, data";
  for (const codec::MetaPart& part : codec::kMetaParts) {
    known += fmt::format(", {}", part.name);
    if (part.name != name) continue;
    convention.*part.where = *where;
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError("an event's parts are " + known);
}

// What the setting events.<topic>.topic makes of a declared name.
std::string Renamed(const service::Settings& settings, const std::string& topic) {
  const auto setting = settings.events.find(topic + ".topic");
  return setting != settings.events.end() ? setting->second : topic;
}

absl::Status ApplySettings(const service::Settings& settings,
                           internal::EventsDeclaration& declaration) {
  for (const auto& [key, value] : settings.events) {
    const size_t dot = key.rfind('.');
    if (key.substr(0, dot) != declaration.topic || key.ends_with(".topic")) continue;
    PISTE_RETURN_IF_ERROR(Within("setting events." + key,
                                 SetPart(key.substr(dot + 1), value, declaration.convention)));
  }
  declaration.topic = Renamed(settings, declaration.topic);
  return absl::OkStatus();
}

absl::Status Complete(service::Blueprint& blueprint, internal::RegisteredEvents& events) {
  internal::EventsDeclaration& declaration = events.declaration;
  PISTE_RETURN_IF_ERROR(ApplySettings(blueprint.settings, declaration));
  for (const auto& other : blueprint.wiring.events) {
    if (other->declaration.topic == declaration.topic &&
        other->declaration.convention != declaration.convention)
      return absl::InvalidArgumentError("it is registered with two conventions");
  }
  if (blueprint.schemas == nullptr && declaration.convention.format != Raw())
    blueprint.schemas = registry::OpenSchemas(blueprint.settings.registry);
  auto codec = codec::MakeEventCodec(declaration, blueprint.schemas);
  events.codec = codec.value_or(nullptr);
  return codec.status();
}

}  // namespace

absl::Status service::CheckEventSettings(const Blueprint& blueprint) {
  for (const auto& [key, value] : blueprint.settings.events) {
    if (blueprint.event_topics.contains(key.substr(0, key.rfind('.')))) continue;
    return absl::InvalidArgumentError(fmt::format(
        "the setting events.{} names no topic of events in this app. Use the name in its code",
        key));
  }
  return absl::OkStatus();
}

std::shared_ptr<const internal::RegisteredEvents> App::RegisterEvents(
    const internal::EventsDeclaration& declaration) {
  auto events = std::make_shared<internal::RegisteredEvents>();
  events->declaration = declaration;
  blueprint_->event_topics.insert(declaration.topic);
  blueprint_->mistake.Update(
      Within("the topic " + declaration.topic, Complete(*blueprint_, *events)));
  internal::ValueType type = internal::ValueTypeOf<std::string>();
  type.name = internal::kEventsType;
  for (const internal::EventType& event : declaration.events)
    events->topics.push_back(RegisterTopic(events->declaration.TopicOf(event.name), type, Raw()));
  return blueprint_->wiring.events.emplace_back(std::move(events));
}

}  // namespace piste
