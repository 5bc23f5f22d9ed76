#include "service/settings/flags.h"

#include <absl/strings/ascii.h>
#include <CLI/CLI.hpp>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <optional>
#include <utility>

#include "errors.h"
#include "nearest.h"
#include "service/settings/config_file.h"

namespace piste::service {
namespace {

struct NamedVerb {
  const char* name;
  Command::Verb verb;
  const char* help;
};
constexpr auto kVerbs = std::to_array<NamedVerb>({
    {"start", Command::Verb::kStart, "Runs the app. This is the default."},
    {"stop", Command::Verb::kStop, "Stops the process that holds the pid file, and waits for it."},
    {"restart", Command::Verb::kRestart, "Checks the settings, then stops and starts."},
    {"replay", Command::Verb::kReplay, "Rebuilds the state from the earliest input."},
});

// A command line, taken apart.
struct Given {
  std::optional<std::string> file;
  std::optional<std::string> section;
  std::vector<std::string> assignments;
  // From the settings' own flags, which override --set.
  std::vector<std::string> shorthands;
};

std::string SettingsHelp() {
  std::string text = "Settings, each also a variable such as PISTE_LOG_LEVEL:\n";
  for (const Setting& setting : KnownSettings()) {
    text += fmt::format("  {:<32}{}\n", fmt::format("{}={}", setting.key, setting.fallback),
                        setting.help);
  }
  return text + fmt::format(
                    "  {:<32}Any librdkafka property.\n  {:<32}Changes a topic's event "
                    "convention.\n  {:<32}Read by the app itself.",
                    "kafka.<property>=", "events.<topic>.<part>=", "app.<key>=");
}

// After an unset shell variable, CLI11 takes the next flag for the value, and that may hold a
// secret.
std::string RefuseAFlag(const std::string& value) {
  const bool is_short = value.size() == 2 && value[0] == '-' && absl::ascii_isalpha(value[1]);
  return is_short || value.starts_with("--") ? "its value is missing" : "";
}

void AddFlagOf(const Setting& setting, CLI::App& parser, Given& given) {
  const auto give = [&](const std::string& value) {
    given.shorthands.push_back(fmt::format("{}={}", setting.key, value));
  };
  std::string help(setting.help);
  if (!setting.variable.empty()) help += fmt::format(" (or {})", setting.variable);
  const size_t space = setting.flag.find(' ');
  const std::string names(setting.flag.substr(0, space));
  if (space == std::string_view::npos) {
    parser
        .add_flag_callback(
            names, [give] { give("true"); }, help)
        ->disable_flag_override();
  } else {
    parser.add_option_function<std::string>(names, give, help)
        ->type_name(std::string(setting.flag.substr(space + 1)));
  }
}

void AddSettings(CLI::App& parser, Given& given) {
  parser
      .add_option_function<std::string>(
          "-c,--config", [&](const std::string& file) { given.file = file; },
          "A YAML file of settings. (or PISTE_CONFIG)")
      ->type_name("FILE");
  parser
      .add_option_function<std::string>(
          "-e,--environment", [&](const std::string& name) { given.section = name; },
          "Which of the file's environments to use. (or PISTE_ENVIRONMENT)")
      ->type_name("NAME");
  parser.add_option("--set", given.assignments, "Any setting from the list below.")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
  for (const Setting& setting : KnownSettings()) {
    if (!setting.flag.empty()) AddFlagOf(setting, parser, given);
  }
  for (CLI::Option* option : parser.get_options()) option->check(RefuseAFlag);
}

void AddVerbs(CLI::App& parser, Command& command) {
  parser.add_flag("-d,--daemon", command.daemon, "Go into the background once the app runs.");
  parser.require_subcommand(0, 1)->fallthrough();
  for (const NamedVerb& verb : kVerbs) {
    parser.add_subcommand(verb.name, verb.help)->group("Verbs")->callback([&] {
      command.verb = verb.verb;
    });
  }
  CLI::App& replay = *parser.get_subcommand("replay")->footer("It also takes the app's flags.");
  replay.add_option("--to", command.replay_to, "Where to stop. By default, where the app stood.")
      ->type_name("OFFSET|TIME")
      ->check(RefuseAFlag)
      // An unset shell variable must not move the end.
      ->check([](const std::string& text) { return text.empty() ? "it is empty" : ""; });
  replay.add_flag("--publish", command.replay_publishes, "Publish the outputs again.");
  replay.add_flag("--allow-gaps", command.replay_allows_gaps,
                  "Replay even though the input is trimmed or compacted.");
}

// An argument that is out of place may be a secret, so only a flag's name is repeated.
absl::Status Unexpected(const std::string& argument, CLI::App& parser) {
  std::vector<std::string> known;
  for (const CLI::Option* option : parser.get_options()) known.push_back(option->get_name());
  const std::vector<CLI::App*> verbs = parser.get_subcommands({});
  for (const CLI::App* verb : verbs) {
    if (verb->get_name() == argument) return absl::InvalidArgumentError("give one verb at most");
    known.push_back(verb->get_name());
  }
  const std::string name = argument.substr(0, argument.find('='));
  const bool is_flag = name.starts_with("--") || (name.starts_with('-') && name.size() == 2);
  return absl::InvalidArgumentError(fmt::format(
      "{} is not expected.{} Settings go as --set KEY=VALUE, and --help lists the flags{}",
      is_flag ? "the flag " + name : "an argument", name.size() > 2 ? Suggestion(name, known) : "",
      verbs.empty() ? "" : " and the verbs"));
}

absl::StatusOr<Given> Parse(Program program, const std::vector<std::string>& flags,
                            Settings& settings, std::string& help) {
  Given given;
  CLI::App parser("A service built on piste.", settings.name);
  parser.allow_extras()->footer(SettingsHelp());
  parser.add_flag("-v,--version", settings.command.shows_version, "Print the version and exit.");
  AddSettings(parser, given);
  if (program == Program::kApp) AddVerbs(parser, settings.command);
  const std::string usage = parser.help();
  try {
    parser.parse(std::vector(flags.rbegin(), flags.rend()));
  } catch (const CLI::CallForHelp&) {
    const bool of_replay = program == Program::kApp && parser.got_subcommand("replay");
    help = of_replay ? parser.help() : usage;
    return absl::CancelledError("--help was given");
  } catch (const CLI::ParseError& error) {
    return absl::InvalidArgumentError(fmt::format("{}. --help lists the flags", error.what()));
  }
  if (settings.command.shows_version) {
    help = "piste " PISTE_VERSION "\n";
    return absl::CancelledError("--version was given");
  }
  if (const auto extras = parser.remaining(true); !extras.empty())
    return Unexpected(extras.front(), parser);
  return given;
}

absl::Status ApplyAssignment(const std::string& assignment, Settings& settings) {
  const size_t equals = assignment.find('=');
  // After a mistyped separator, a secret that holds a = would be shown as part of the key.
  if (equals == std::string::npos || assignment.find_first_of(": \t") < equals)
    return absl::InvalidArgumentError("--set takes KEY=VALUE, with no space round the =");
  return Apply(assignment.substr(0, equals), assignment.substr(equals + 1), settings);
}

absl::Status ApplyFile(const Given& given, Settings& settings) {
  if (given.file) return ApplyConfigFile(*given.file, given.section, settings);
  if (!given.section) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "-e chooses a section of the settings file, but there is none. Give -c FILE or PISTE_CONFIG");
}

absl::Status ApplyGiven(const Given& given, Settings& settings) {
  absl::Status status;
  for (const auto* assignments : {&given.assignments, &given.shorthands}) {
    for (const std::string& assignment : *assignments)
      status.Update(ApplyAssignment(assignment, settings));
  }
  return status;
}

// A replay runs beside the service whose settings it reads. It has these only from its own flags.
void LeaveToTheService(Settings& settings) {
  settings.supervision.pid_file.clear();
  settings.supervision.workers = 0;
  settings.supervision.heartbeat_topic.clear();
  settings.http.address.clear();
}

void FallBackOn(const char* variable, std::optional<std::string>& text) {
  const char* value = std::getenv(variable);
  if (!text && value != nullptr && *value != '\0') text = value;
}

}  // namespace

absl::Status Configure(Program program, const std::vector<std::string>& flags, Settings& settings,
                       std::string& help) {
  absl::StatusOr<Given> given = Parse(program, flags, settings, help);
  if (!given.ok()) return given.status();
  FallBackOn("PISTE_CONFIG", given->file);
  if (given->file) FallBackOn("PISTE_ENVIRONMENT", given->section);
  // All the rest is applied despite a mistake, so that it is told to the log that was asked for.
  absl::Status status = ApplyFile(*given, settings);
  status.Update(ApplyEnvironment(settings));
  if (settings.command.verb == Command::Verb::kReplay) LeaveToTheService(settings);
  status.Update(ApplyGiven(*given, settings));
  return status;
}

absl::Status ApplyFlags(const std::vector<std::string>& flags, Settings& settings,
                        std::string& help) {
  const absl::StatusOr<Given> given = Parse(Program::kApp, flags, settings, help);
  if (!given.ok()) return given.status();
  PISTE_RETURN_IF_ERROR(ApplyFile(*given, settings));
  return ApplyGiven(*given, settings);
}

}  // namespace piste::service
