// seat_holder ADDRESS APP FOLDER PARTITION TIMEOUT_MS
//
// Holds one seat, in a process group of its own. SIGUSR1 makes it fork a child that lingers,
// SIGUSR2 makes it exec, and SIGHUP makes it stop cleanly.
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdio>
#include <string>

#include "zookeeper/ephemeral_ownership.h"

namespace {

void Say(const std::string& line) { dprintf(STDOUT_FILENO, "%s\n", line.c_str()); }

sigset_t BlockCommands() {
  sigset_t commands;
  sigemptyset(&commands);
  for (const int signal : {SIGUSR1, SIGUSR2, SIGHUP, SIGCHLD}) sigaddset(&commands, signal);
  pthread_sigmask(SIG_BLOCK, &commands, nullptr);
  return commands;
}

void ForkLingerer() {
  const pid_t child = fork();
  if (child != 0) return Say("forked " + std::to_string(child));
  sleep(60);
  _exit(0);
}

}  // namespace

int main(int /*count*/, char** arguments) {
  setpgid(0, 0);
  const sigset_t commands = BlockCommands();
  const auto ownership = piste::zookeeper::EphemeralOwnership::Open(
      {.address = arguments[1],
       .session_timeout = std::chrono::milliseconds(std::stoi(arguments[5])),
       .sessions_folder = arguments[3]},
      arguments[2], [](piste::engine::Severity, const std::string& text) { Say(text); }, [] {});
  if (!ownership.ok()) return 1;
  (*ownership)->Announce({.pid = getpid(), .processors = {{"processor", 8}}});
  (*ownership)->Want({"processor", std::stoi(arguments[4])});

  for (int command = 0; command != SIGHUP;) {
    sigwait(&commands, &command);
    if (command == SIGCHLD) Say("SIGCHLD came");
    if (command == SIGUSR1) ForkLingerer();
    if (command == SIGUSR2) execlp("sleep", "sleep", "60", nullptr);
  }
  if (waitpid(-1, nullptr, WNOHANG | __WALL) < 0) Say("no children");
  return (*ownership)->Close(piste::engine::Time::max()).ok() ? 0 : 1;
}
