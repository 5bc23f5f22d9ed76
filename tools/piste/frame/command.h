// A subcommand is a class in a file of its own, and one line there that enrols it:
//
//   const Subcommand<Tail> kTail("tail", "Print a topic's records as JSON lines");
#pragma once

#include <absl/status/status.h>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "frame/console.h"
#include "service/settings/settings.h"

namespace piste::command {

// What a subcommand takes. Only main.cc knows the parser, which is slow to compile.
struct Syntax {
  // A bool is a flag, and a vector may be given many times.
  using Target = std::variant<bool*, std::string*, std::optional<std::string>*,
                              std::optional<int64_t>*, std::vector<std::string>*>;
  struct Argument {
    std::string name;
    std::string help;
    Target target;
    bool required;
  };

  // `name` is as --help shows it: "APP", "--follow", "--proto FILE" or "-n,--limit N".
  void Required(std::string name, Target target, std::string help) {
    arguments.push_back({std::move(name), std::move(help), target, true});
  }
  void Optional(std::string name, Target target, std::string help) {
    arguments.push_back({std::move(name), std::move(help), target, false});
  }

  std::vector<Argument> arguments;
  bool takes_settings = true;  // --brokers, --zookeeper, --config, --set and the environment.
  bool takes_yes = false;      // For one that calls Console::Confirm.
};

class Command {
 public:
  virtual ~Command() = default;

  virtual void Declare(Syntax& syntax) = 0;
  // It prints its results, and main prints its error.
  virtual absl::Status Run(const service::Settings& settings, Console& console) = 0;
};

struct Enrolment {
  std::string summary;
  std::unique_ptr<Command> command;  // Null for a group.
};

// By name, such as "state" and "state get".
inline std::map<std::string, Enrolment>& Enrolled() {
  static std::map<std::string, Enrolment> enrolled;
  return enrolled;
}

template <class C>
struct Subcommand {
  Subcommand(const char* name, const char* summary) {
    Enrolled()[name] = {summary, std::make_unique<C>()};
  }
};

// The first word of subcommands that have two.
struct Group {
  Group(const char* name, const char* summary) { Enrolled()[name] = {summary, nullptr}; }
};

}  // namespace piste::command
