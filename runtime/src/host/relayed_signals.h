#pragma once

#include <csignal>
#include <map>
#include <vector>

namespace piste::host {

// A supervisor's signals, while this lives. Of SIGHUP, SIGUSR1 and SIGUSR2, it catches those that
// the program has a handler for, to be passed on. The others do what they would do to a lone
// process. SIGCHLD has its default action, so that only the supervisor reaps its workers.
class RelayedSignals {
 public:
  RelayedSignals();
  RelayedSignals(const RelayedSignals&) = delete;
  RelayedSignals& operator=(const RelayedSignals&) = delete;
  ~RelayedSignals();

  // Those that have come since the last call.
  std::vector<int> Take();

 private:
  std::map<int, struct sigaction> former_;
};

}  // namespace piste::host
