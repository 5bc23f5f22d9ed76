// piste: the command for those who run piste's apps. It takes the settings that an app takes.
#include <CLI/CLI.hpp>

#include <functional>
#include <iostream>
#include <string>
#include <vector>

#include "commands.h"
#include "errors.h"
#include "service/flags.h"

namespace piste::command {
namespace {

// What the command line asks for.
struct Request {
  std::function<absl::Status(const service::Settings&)> run;
  std::vector<std::string> setting_flags;
  RegisterOptions to_register;
};

void AddSetting(CLI::App& command, const std::string& flag, const std::string& prefix,
                const std::string& type, const std::string& help, Request& request) {
  const auto add = [&request, prefix](const std::vector<std::string>& values) {
    for (const std::string& value : values) request.setting_flags.push_back(prefix + value);
  };
  command.add_option_function<std::vector<std::string>>(flag, add, help)
      ->type_name(type)
      ->allow_extra_args(false);
}

void AddSchemas(CLI::App& app, Request& request) {
  CLI::App& command =
      *app.add_subcommand("schemas", "Work with a schema registry")
           ->require_subcommand(1)
           ->add_subcommand("register", "Register a folder of schemas, if all are compatible");
  RegisterOptions& options = request.to_register;
  command
      .add_option("folder", options.folder,
                  "Of .avsc, .proto and .json files, each named for its subject")
      ->required();
  command.add_flag("--dry-run", options.dry_run, "Check, and say what would be registered");
  command.add_flag("--check-late", options.check_late,
                   "Go on if a schema can be checked only once its references are registered");
  AddSetting(command, "--registry", "--set=registry.url=", "URL", "Or SCHEMA_REGISTRY_URL",
             request);
  AddSetting(command, "--set", "--set=", "KEY=VALUE", "A setting, such as registry.user=NAME",
             request);
  command.callback([&] {
    request.run = [&](const service::Settings& settings) {
      return RegisterSchemas(settings, options);
    };
  });
}

absl::Status Run(const Request& request) {
  service::Settings settings = service::DefaultSettings();
  std::string help;
  PISTE_RETURN_IF_ERROR(service::ApplyEnvironment(settings));
  PISTE_RETURN_IF_ERROR(service::ApplyFlags(request.setting_flags, settings, help));
  return request.run(settings);
}

}  // namespace
}  // namespace piste::command

int main(int argc, char** argv) {
  CLI::App app("Looks after piste's apps and their schemas.", "piste");
  app.require_subcommand(1);
  app.set_version_flag("--version", "piste " PISTE_VERSION);
  piste::command::Request request;
  piste::command::AddSchemas(app, request);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ExtrasError&) {
    // An argument that is out of place may be a secret, so it is not repeated.
    std::cerr << "piste: an argument is not expected. --help lists them\n";
    return 2;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  const absl::Status status = piste::Guarded([&] { return piste::command::Run(request); });
  if (!status.ok()) std::cerr << "piste: " << piste::Cause(status) << "\n";
  return status.ok() ? 0 : 1;
}
