// piste: the command for those who run piste's apps. It takes the settings that an app takes.
#include <absl/strings/numbers.h>
#include <CLI/CLI.hpp>

#include <array>
#include <iostream>
#include <optional>
#include <string>
#include <vector>

#include "errors.h"
#include "frame/command.h"
#include "nearest.h"
#include "service/settings/flags.h"

namespace piste::command {
namespace {

// A flag that is passed on, to be read as an app reads it.
struct SettingFlag {
  const char* name;
  const char* type;
  const char* passed_as;
  const char* help;
};
constexpr auto kSettingFlags = std::to_array<SettingFlag>({
    {"--brokers", "HOST:PORT,...", "--brokers", "Kafka (or KAFKA_BROKERS)"},
    {"--zookeeper", "HOST:PORT,...", "--zookeeper", "ZooKeeper (or ZOOKEEPER_SERVERS)"},
    {"--registry", "URL", "--set=registry.url", "The schema registry (or SCHEMA_REGISTRY_URL)"},
    {"-c,--config", "FILE", "--config", "An app's YAML settings (or PISTE_CONFIG)"},
    {"-e,--environment", "NAME", "--environment", "The section of that file"},
    {"--set", "KEY=VALUE", "--set", "Any setting of an app, such as kafka.client.id=me"},
});

// What the command line asks for.
struct Request {
  Command* command = nullptr;
  bool takes_settings = false;
  std::vector<std::string> setting_flags;
  bool json = false;
  bool yes = false;
};

CLI::Option* AddOption(CLI::App& parser, const std::string& name, bool* flag) {
  return parser.add_flag(name, *flag);
}

CLI::Option* AddOption(CLI::App& parser, const std::string& name, std::vector<std::string>* list) {
  return parser.add_option(name, *list)->allow_extra_args(!name.starts_with('-'));
}

CLI::Option* AddOption(CLI::App& parser, const std::string& name, std::string* text) {
  return parser.add_option(name, *text);
}

CLI::Option* AddOption(CLI::App& parser, const std::string& name,
                       std::optional<std::string>* text) {
  return parser.add_option_function<std::string>(
      name, [text](const std::string& given) { *text = given; });
}

// CLI11 would read 010 as eight, and an empty argument as zero.
CLI::Option* AddOption(CLI::App& parser, const std::string& name, std::optional<int64_t>* number) {
  return parser.add_option_function<std::string>(name, [name, number](const std::string& given) {
    if (!absl::SimpleAtoi(given, &number->emplace()))
      throw CLI::ValidationError(name, "expected a whole number");
  });
}

void AddArgument(CLI::App& parser, const Syntax::Argument& argument) {
  const size_t space = argument.name.find(' ');
  const std::string name = argument.name.substr(0, space);
  std::visit([&](auto* target) { return AddOption(parser, name, target); }, argument.target)
      ->description(argument.help)
      ->type_name(space == std::string::npos ? "" : argument.name.substr(space + 1))
      ->required(argument.required);
}

void AddSettingFlags(CLI::App& parser, Request& request) {
  for (const SettingFlag& flag : kSettingFlags) {
    const auto pass_on = [&request, &flag](const std::string& value) {
      request.setting_flags.push_back(fmt::format("{}={}", flag.passed_as, value));
    };
    parser.add_option(flag.name)
        ->description(flag.help)
        ->type_name(flag.type)
        ->take_all()
        ->each(pass_on)
        ->group("Settings");
  }
}

void AddCommand(CLI::App& parser, Command& command, Request& request) {
  Syntax syntax;
  command.Declare(syntax);
  if (syntax.takes_yes) syntax.Optional("--yes", &request.yes, "Carry the plan out");
  syntax.Optional("--json", &request.json, "Print results as JSON lines");
  for (const Syntax::Argument& argument : syntax.arguments) AddArgument(parser, argument);
  if (syntax.takes_settings) AddSettingFlags(parser, request);
  parser.callback([&request, &command, takes_settings = syntax.takes_settings] {
    request.command = &command;
    request.takes_settings = takes_settings;
  });
}

void AddCommands(CLI::App& root, Request& request) {
  // A group sorts before its members.
  for (const auto& [name, enrolment] : Enrolled()) {
    const size_t space = name.find(' ');
    CLI::App& parent =
        space == std::string::npos ? root : *root.get_subcommand(name.substr(0, space));
    CLI::App& parser = *parent.add_subcommand(name.substr(space + 1), enrolment.summary);
    if (enrolment.command != nullptr) AddCommand(parser, *enrolment.command, request);
  }
}

// The last subcommand that was understood.
const CLI::App* Reached(const CLI::App& parser) {
  const std::vector<const CLI::App*> chosen =
      parser.get_subcommands([](const CLI::App* command) { return command->parsed(); });
  return chosen.empty() ? &parser : Reached(*chosen.front());
}

// Such as "piste state".
std::string Words(const CLI::App& command) {
  const CLI::App* parent = command.get_parent();
  return (parent != nullptr ? Words(*parent) + " " : "") + command.get_name();
}

// An argument that is out of place may be a secret, so only a flag's name is repeated.
std::string Unexpected(const CLI::App& command, const std::string& argument) {
  std::vector<std::string> known;
  for (const CLI::App* member : command.get_subcommands({})) known.push_back(member->get_name());
  if (!known.empty()) return "there is no such subcommand." + Suggestion(argument, known);
  if (!argument.starts_with("--")) return "an argument is not expected.";
  for (const CLI::Option* option : command.get_options()) known.push_back(option->get_name());
  const std::string flag = argument.substr(0, argument.find('='));
  return fmt::format("the flag {} is not expected.{}", flag, Suggestion(flag, known));
}

// Leaves the request without a command if --help or --version has answered it.
absl::Status Parse(int argc, char** argv, Request& request) {
  CLI::App parser("Makes, feeds, inspects and repairs piste's apps.", "piste");
  parser.allow_extras()->require_subcommand(0, 1);
  parser.set_version_flag("-v,--version", "piste " PISTE_VERSION);
  parser.get_formatter()->column_width(32);
  AddCommands(parser, request);
  const auto misuse = [&](std::string_view what) {
    return Misuse(fmt::format("{} See `{} --help`", what, Words(*Reached(parser))));
  };
  try {
    parser.parse(argc, argv);
  } catch (const CLI::Success& answer) {
    parser.exit(answer);
    return absl::OkStatus();
  } catch (const CLI::ParseError& error) {
    return misuse(fmt::format("{}.", error.what()));
  }
  for (const std::string& extra : parser.remaining(true)) {
    if (extra != "--") return misuse(Unexpected(*Reached(parser), extra));
  }
  if (request.command != nullptr) return absl::OkStatus();
  std::cerr << parser.help();
  return Misuse("a subcommand is needed");
}

absl::Status Run(const Request& request, Console& console) {
  service::Settings settings = service::DefaultSettings();
  if (request.takes_settings) {
    std::string help;
    PISTE_RETURN_IF_ERROR(
        service::Configure(service::Program::kClient, request.setting_flags, settings, help));
  }
  PISTE_RETURN_IF_ERROR(request.command->Run(settings, console));
  return console.Flush();
}

}  // namespace
}  // namespace piste::command

int main(int argc, char** argv) {
  piste::command::Request request;
  absl::Status status = piste::command::Parse(argc, argv, request);
  piste::command::Console console(request.json, request.yes);
  if (status.ok() && request.command != nullptr)
    status = piste::Guarded([&] { return piste::command::Run(request, console); });
  if (!status.ok()) console.Note("piste: " + piste::Cause(status));
  // A command's threads must end before the libraries that they use clean up.
  piste::command::Enrolled().clear();
  return piste::command::ExitStatusOf(status);
}
