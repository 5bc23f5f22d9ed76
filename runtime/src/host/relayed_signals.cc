#include "host/relayed_signals.h"

#include <array>
#include <atomic>

namespace piste::host {
namespace {

constinit std::array<std::atomic<bool>, NSIG> has_come{};

}  // namespace

RelayedSignals::RelayedSignals() {
  struct sigaction action {};
  action.sa_handler = SIG_DFL;
  sigaction(SIGCHLD, &action, &former_[SIGCHLD]);
  action.sa_handler = [](int number) { has_come[number] = true; };
  action.sa_flags = SA_RESTART;
  for (const int number : {SIGHUP, SIGUSR1, SIGUSR2}) {
    struct sigaction& former = former_[number];
    sigaction(number, nullptr, &former);
    if (former.sa_handler != SIG_DFL && former.sa_handler != SIG_IGN)
      sigaction(number, &action, nullptr);
  }
}

RelayedSignals::~RelayedSignals() {
  for (const auto& [number, former] : former_) sigaction(number, &former, nullptr);
}

std::vector<int> RelayedSignals::Take() {
  std::vector<int> numbers;
  for (const auto& [number, former] : former_) {
    if (has_come[number].exchange(false)) numbers.push_back(number);
  }
  return numbers;
}

}  // namespace piste::host
