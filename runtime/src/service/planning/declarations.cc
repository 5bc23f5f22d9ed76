#include "service/planning/declarations.h"

#include <absl/strings/str_join.h>

#include <vector>

#include "engine/topic_names.h"
#include "errors.h"
#include "nearest.h"
#include "service/planning/events.h"

namespace piste::service {
namespace {

absl::Status UnknownAppSetting(const std::string& key, const Blueprint& blueprint) {
  std::vector<std::string> known;
  known.reserve(blueprint.app_keys_read.size());
  for (const std::string& read : blueprint.app_keys_read) known.push_back("app." + read);
  const absl::Status unknown = absl::InvalidArgumentError(
      fmt::format("unknown setting \"{}\".{} This app reads {}", key, Suggestion(key, known),
                  known.empty() ? "none" : absl::StrJoin(known, " ")));
  const auto& places = blueprint.settings.places;
  return places.contains(key) ? Within(places.at(key), unknown) : unknown;
}

}  // namespace

absl::Status CheckDeclarations(const Blueprint& blueprint) {
  PISTE_RETURN_IF_ERROR(blueprint.mistake);
  const Settings& settings = blueprint.settings;
  for (const auto& [key, value] : settings.app) {
    if (!blueprint.app_keys_read.contains(key)) return UnknownAppSetting("app." + key, blueprint);
  }
  PISTE_RETURN_IF_ERROR(CheckEventSettings(blueprint));
  PISTE_RETURN_IF_ERROR(engine::CheckAppName(settings.name));
  for (const auto& topic : blueprint.wiring.topics)
    PISTE_RETURN_IF_ERROR(engine::CheckTopicName(topic->name));
  return absl::OkStatus();
}

absl::Status CheckExists(const std::string& topic, const engine::Topics& existing) {
  if (existing.contains(topic)) return absl::OkStatus();
  return absl::NotFoundError(
      fmt::format("the topic {} does not exist. Create it, or check its name", topic));
}

}  // namespace piste::service
