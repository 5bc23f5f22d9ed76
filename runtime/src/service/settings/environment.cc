#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "errors.h"
#include "nearest.h"
#include "service/settings/flags.h"

namespace piste::service {
namespace {

constexpr std::string_view kPrefix = "PISTE_";

using Variables = std::map<std::string, std::string>;

// For a service such as piste-kafka, Kubernetes and Docker set PISTE_KAFKA_PORT=tcp://HOST:9092,
// PISTE_KAFKA_PORT_9092_TCP and more. This gives the PISTE_KAFKA_ of each.
std::vector<std::string> LinkedServices(const Variables& variables) {
  std::vector<std::string> stems;
  for (const auto& [name, url] : variables) {
    if (!name.ends_with("_PORT")) continue;
    const std::string protocol = absl::AsciiStrToUpper(url.substr(0, url.find("://")));
    if (variables.contains(fmt::format("{}_{}_{}", name, url.substr(url.rfind(':') + 1), protocol)))
      stems.emplace_back(absl::StripSuffix(name, "PORT"));
  }
  return stems;
}

bool DescribesLink(const std::string& stem, const std::string& name, const std::string& value) {
  if (!name.starts_with(stem)) return false;
  const std::string part = name.substr(stem.size());
  return part == "PORT" || part.starts_with("PORT_") || part == "SERVICE_HOST" ||
         part.starts_with("SERVICE_PORT") || part.starts_with("ENV_") ||
         (part == "NAME" && value.starts_with('/'));
}

// Without the empty ones, and those that a container's platform has set.
Variables UsersVariables() {
  Variables variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view assignment = *entry;
    const size_t equals = assignment.find('=');
    if (equals != std::string_view::npos && equals > 0 && equals + 1 < assignment.size())
      variables.emplace(assignment.substr(0, equals), assignment.substr(equals + 1));
  }
  for (const std::string& stem : LinkedServices(variables)) {
    if (!stem.starts_with(kPrefix)) continue;
    std::erase_if(variables, [&](const auto& variable) {
      return DescribesLink(stem, variable.first, variable.second);
    });
  }
  return variables;
}

absl::Status ApplyVariable(const Variables::value_type& variable, const std::string& key,
                           Settings& settings) {
  settings.places[key] = variable.first;
  return Within(variable.first, Apply(key, variable.second, settings));
}

template <class Value>
absl::Status ApplyToProcessor(const Variables::value_type& variable, const std::string& key,
                              PerProcessor<Value>& setting, Settings& settings) {
  const std::string processor = variable.first.substr(kPrefix.size() + key.size() + 1);
  PISTE_RETURN_IF_ERROR(
      ApplyVariable(variable, key + "." + absl::AsciiStrToLower(processor), settings));
  setting.own.back().variable = variable.first;
  return absl::OkStatus();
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

absl::Status ApplyOpenEnded(const Variables::value_type& variable, Settings& settings) {
  const std::string name = variable.first.substr(kPrefix.size());
  const std::string rest = absl::AsciiStrToLower(name.substr(name.find('_') + 1));
  if (name.starts_with("KAFKA_"))
    return ApplyVariable(variable, "kafka." + absl::StrReplaceAll(rest, {{"_", "."}}), settings);
  if (name.starts_with("APP_")) return ApplyVariable(variable, "app." + rest, settings);
  if (name.starts_with("ON_ERROR_"))
    return ApplyToProcessor(variable, "on_error", settings.on_error, settings);
  if (name.starts_with("CONCURRENCY_"))
    return ApplyToProcessor(variable, "concurrency", settings.concurrency, settings);
  return RefuseIfMisspelt(name);
}

}  // namespace

std::string VariableOf(const Setting& setting) {
  return std::string(kPrefix) + InCapitals(setting.key);
}

absl::Status ApplyEnvironment(Settings& settings) {
  const Variables variables = UsersVariables();
  absl::Status status;
  for (const Setting& setting : KnownSettings()) {
    for (const std::string& name : {std::string(setting.variable), VariableOf(setting)}) {
      if (const auto given = variables.find(name); given != variables.end())
        status.Update(ApplyVariable(*given, std::string(setting.key), settings));
    }
  }
  for (const auto& variable : variables) {
    if (variable.first.starts_with(kPrefix)) status.Update(ApplyOpenEnded(variable, settings));
  }
  return status;
}

}  // namespace piste::service
