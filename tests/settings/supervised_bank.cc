// examples/balances, with what a program may add to it: more processors, a version, a signal
// handler, a logger, and a crash on the way to Main.
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <iostream>

#include "balances/balances.h"

class Glance : public piste::StreamProcessor<std::string> {
 public:
  absl::Status Process(const std::string&, piste::Context&) override { return absl::OkStatus(); }
};

int main(int argc, char** argv) {
  std::signal(SIGUSR1, [](int) {
    constexpr std::string_view kText = "got SIGUSR1\n";
    if (write(STDERR_FILENO, kText.data(), kText.size()) < 0) _exit(2);
  });
  piste::App app("bank", argc, argv);
  app.SetVersion("2.5");
  if (app.Setting("logger") == "on") {
    app.LogTo([](piste::Severity, std::string_view message) {
      std::cout << "own: " + std::string(message) + "\n" << std::flush;
    });
  }
  // The first run leaves the folder, and each later one dies of it.
  if (const std::string trap = app.Setting("trap"); !trap.empty()) {
    if (!std::filesystem::create_directory(trap)) std::raise(SIGKILL);
  }

  if (const std::string glanced = app.Setting("glance"); !glanced.empty())
    app.Stream<Glance>("glance", {app.Register<std::string>(glanced)});
  app.Stream<Balances>("balances", {app.Register<Payment>(app.Setting("input"))},
                       app.Register<Balance>(app.Setting("output")));
  return app.Main();
}
