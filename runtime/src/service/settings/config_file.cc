#include "service/settings/config_file.h"

#include <absl/strings/str_join.h>
#include <absl/strings/strip.h>

#include <filesystem>

#include "errors.h"
#include "nearest.h"
#include "service/settings/yaml_file.h"

namespace piste::service {
namespace {

absl::Status ApplyEntry(const FileEntry& entry, Settings& settings) {
  settings.places[entry.key] = entry.place;
  const absl::Status status = Apply(entry.key, entry.value, settings);
  // A line that is indented too far joins the value above it, and may hold a secret.
  if (status.ok() || entry.value.find_first_of(" \t\n") == std::string::npos)
    return Within(entry.place, status);
  std::string cause = Cause(status);
  if (cause.starts_with("setting ")) cause = cause.substr(0, cause.find('"'));
  return absl::InvalidArgumentError(
      fmt::format("{}: {}. If the value is not meant to go on, indent the next line less",
                  entry.place, std::string(absl::StripSuffix(cause, ", not "))));
}

absl::Status NoSuchEnvironment(const std::string& path, const std::string& name,
                               const FileSections& sections) {
  std::vector<std::string> names;
  names.reserve(sections.environments.size());
  for (const auto& [known, entries] : sections.environments) names.push_back(known);
  return absl::InvalidArgumentError(
      fmt::format("{} has no environment \"{}\".{} Under \"environments:\" it has {}", path, name,
                  Suggestion(name, names), names.empty() ? "none" : absl::StrJoin(names, ", ")));
}

}  // namespace

absl::Status ApplyConfigFile(const std::string& path, const std::optional<std::string>& environment,
                             Settings& settings) {
  // The program may change its working directory before this is looked at again.
  std::error_code ignored;
  settings.config_file = std::filesystem::absolute(path, ignored);
  const absl::StatusOr<FileSections> sections = ReadYamlFile(path);
  if (!sections.ok()) return sections.status();
  if (environment && !sections->environments.contains(*environment))
    return NoSuchEnvironment(path, *environment, *sections);
  absl::Status status;
  for (const FileEntry& entry : sections->shared) status.Update(ApplyEntry(entry, settings));

  // A slip in production's section should show in development. But what librdkafka takes depends on
  // the host.
  Settings elsewhere;
  for (const auto& [name, entries] : sections->environments) {
    for (const FileEntry& entry : entries) {
      if (name != environment && entry.key.starts_with("kafka.")) continue;
      status.Update(ApplyEntry(entry, name == environment ? settings : elsewhere));
    }
  }
  return status;
}

}  // namespace piste::service
