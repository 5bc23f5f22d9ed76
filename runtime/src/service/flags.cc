#include "service/flags.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <unistd.h>
#include <CLI/CLI.hpp>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

#include "errors.h"

namespace piste::service {
namespace {

// The settings that have a flag and a variable of their own.
struct Shorthand {
  const char* key;
  const char* variable;
};
constexpr auto kShorthands = std::to_array<Shorthand>({{"brokers", "KAFKA_BROKERS"},
                                                       {"zookeeper", "ZOOKEEPER_SERVERS"},
                                                       {"name", "MICROSERVICE_NAME"},
                                                       {"partition", nullptr},
                                                       {"threads", nullptr},
                                                       {"state_dir", "PISTE_STATE_DIR"}});

// Secrets should not be on a command line, which other users can see.
constexpr const char* kDigestVariable = "PISTE_ZOOKEEPER_DIGEST";
constexpr std::string_view kKafkaVariablePrefix = "PISTE_KAFKA_";

std::string HelpOf(std::string_view key) {
  return std::string(std::ranges::find(KnownSettings(), key, &Setting::key)->help);
}

std::string SettingsHelp() {
  std::string text = "Settings:\n";
  for (const Setting& setting : KnownSettings()) {
    text += fmt::format("  {:<32}{}\n", fmt::format("{}={}", setting.key, setting.fallback),
                        setting.help);
  }
  return text + fmt::format("  {:<32}Any librdkafka property.\n  {:<32}Read by the app itself.",
                            "kafka.<property>=", "app.<key>=");
}

absl::Status ApplyVariable(const char* variable, const std::string& key, Settings& settings) {
  const char* value = variable != nullptr ? std::getenv(variable) : nullptr;
  if (value == nullptr || *value == '\0') return absl::OkStatus();
  return Within(variable, Apply(key, value, settings));
}

// An argument that is out of place may be a secret, so only a flag's name is repeated.
absl::Status Unexpected(const std::string& argument) {
  const std::string what = argument.starts_with("--")
                               ? "the flag " + argument.substr(0, argument.find('='))
                               : "an argument";
  return absl::InvalidArgumentError(fmt::format(
      "{} is not expected. Settings go as --set KEY=VALUE, and --help lists the flags", what));
}

}  // namespace

absl::Status ApplyEnvironment(Settings& settings) {
  for (const auto& [key, variable] : kShorthands)
    PISTE_RETURN_IF_ERROR(ApplyVariable(variable, key, settings));
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view assignment = *entry;
    if (!assignment.starts_with(kKafkaVariablePrefix)) continue;
    const std::string variable(assignment.substr(0, assignment.find('=')));
    const std::string property = absl::StrReplaceAll(
        absl::AsciiStrToLower(variable.substr(kKafkaVariablePrefix.size())), {{"_", "."}});
    PISTE_RETURN_IF_ERROR(ApplyVariable(variable.c_str(), "kafka." + property, settings));
  }
  PISTE_RETURN_IF_ERROR(ApplyVariable("SCHEMA_REGISTRY_URL", "registry.url", settings));
  for (const Setting& setting : KnownSettings()) {
    if (!setting.key.starts_with("registry.")) continue;
    const std::string key(setting.key);
    const std::string variable =
        "PISTE_" + absl::StrReplaceAll(absl::AsciiStrToUpper(key), {{".", "_"}});
    PISTE_RETURN_IF_ERROR(ApplyVariable(variable.c_str(), key, settings));
  }
  return ApplyVariable(kDigestVariable, "zookeeper.digest", settings);
}

absl::Status ApplyFlags(const std::vector<std::string>& flags, Settings& settings,
                        std::string& help) {
  CLI::App parser("A service built on piste.", settings.name);
  parser.allow_extras()->footer(SettingsHelp());
  std::vector<std::string> assignments;
  parser.add_option("--set", assignments, "Any setting from the list below.")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
  std::vector<std::string> shorthands;
  for (const auto& [key, variable] : kShorthands) {
    parser.add_option_function<std::string>(
        "--" + absl::StrReplaceAll(key, {{"_", "-"}}),
        [&, key = key](const std::string& value) {
          shorthands.push_back(fmt::format("{}={}", key, value));
        },
        HelpOf(key) + (variable != nullptr ? fmt::format(" (or {})", variable) : ""));
  }
  parser.add_flag_callback(
      "--until-end", [&] { shorthands.emplace_back("until_end=true"); }, HelpOf("until_end"));

  try {
    parser.parse(std::vector(flags.rbegin(), flags.rend()));
  } catch (const CLI::CallForHelp&) {
    help = parser.help();
    return absl::CancelledError("--help was given");
  } catch (const CLI::ParseError& error) {
    return absl::InvalidArgumentError(fmt::format("{}. --help lists the flags", error.what()));
  }
  if (const auto extras = parser.remaining(); !extras.empty()) return Unexpected(extras.front());

  assignments.insert(assignments.end(), shorthands.begin(), shorthands.end());
  for (const std::string& assignment : assignments) {
    const size_t equals = assignment.find('=');
    // After a mistyped separator, a secret that holds a = would be shown as part of the key.
    if (equals == std::string::npos || assignment.find_first_of(": \t") < equals)
      return absl::InvalidArgumentError("--set takes KEY=VALUE, with no space round the =");
    PISTE_RETURN_IF_ERROR(
        Apply(assignment.substr(0, equals), assignment.substr(equals + 1), settings));
  }
  return absl::OkStatus();
}

}  // namespace piste::service
