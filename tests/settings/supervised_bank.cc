// examples/balances, with what a program may add to it: more processors, a version, a signal
// handler, a logger, work on the way to Main, and crashes.
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <iostream>

#include "balances/balances.h"

class Glance : public piste::StreamProcessor<std::string> {
 public:
  absl::Status Process(const std::string& text, piste::Context&) override {
    if (text == "crash") std::raise(SIGKILL);
    return absl::OkStatus();
  }
};

// Changes all that the process was started with. None of it can be done twice.
bool SettleIn(const std::string& folder, int argc, char** argv) {
  if (std::getenv("BANK_PASSWORD") == nullptr) return false;
  unsetenv("BANK_PASSWORD");
  for (int i = 1; i < argc; ++i) *argv[i] = 'x';
  return chdir(folder.c_str()) == 0;
}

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
  if (const std::string home = app.Setting("home"); !home.empty() && !SettleIn(home, argc, argv))
    return 3;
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
