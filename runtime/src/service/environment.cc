#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "errors.h"
#include "nearest.h"
#include "service/flags.h"

namespace piste::service {
namespace {

constexpr std::string_view kPrefix = "PISTE_";

absl::Status ApplyVariable(const std::string& variable, const std::string& key,
                           Settings& settings) {
  const char* value = std::getenv(variable.c_str());
  if (value == nullptr || *value == '\0') return absl::OkStatus();
  settings.places[key] = variable;
  return Within(variable, Apply(key, value, settings));
}

// Other programs may use the prefix too, so only what looks like a slip is refused.
absl::Status RefuseIfMisspelt(const std::string& name) {
  std::vector<std::string> known{"CONFIG", "ENVIRONMENT"};
  for (const Setting& setting : KnownSettings())
    known.push_back(VariableOf(setting).substr(kPrefix.size()));
  const std::optional<std::string> meant = Misspelt(name, known);
  if (!meant || *meant == name) return absl::OkStatus();
  return absl::InvalidArgumentError(
      fmt::format("unknown variable {0}{1}. Did you mean {0}{2}?", kPrefix, name, *meant));
}

absl::Status ApplyOpenEnded(const std::string& variable, Settings& settings) {
  const std::string name = variable.substr(kPrefix.size());
  const std::string rest = absl::AsciiStrToLower(name.substr(name.find('_') + 1));
  if (name.starts_with("KAFKA_"))
    return ApplyVariable(variable, "kafka." + absl::StrReplaceAll(rest, {{"_", "."}}), settings);
  if (name.starts_with("APP_")) return ApplyVariable(variable, "app." + rest, settings);
  return RefuseIfMisspelt(name);
}

}  // namespace

std::string VariableOf(const Setting& setting) {
  return std::string(kPrefix) +
         absl::StrReplaceAll(absl::AsciiStrToUpper(std::string(setting.key)), {{".", "_"}});
}

absl::Status ApplyEnvironment(Settings& settings) {
  absl::Status status;
  for (const Setting& setting : KnownSettings()) {
    const std::string key(setting.key);
    status.Update(ApplyVariable(std::string(setting.variable), key, settings));
    status.Update(ApplyVariable(VariableOf(setting), key, settings));
  }
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view assignment = *entry;
    if (!assignment.starts_with(kPrefix)) continue;
    status.Update(
        ApplyOpenEnded(std::string(assignment.substr(0, assignment.find('='))), settings));
  }
  return status;
}

}  // namespace piste::service
