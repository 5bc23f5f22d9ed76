#include "service/process/signals.h"

#include <semaphore.h>

#include <utility>

namespace piste::service {
namespace {

// Posting to a semaphore is one of the few things that a signal handler may do.
sem_t signalled;

}  // namespace

StopSignals::StopSignals(std::function<void()> on_signal) {
  sem_init(&signalled, 0, 0);
  struct sigaction action {};
  action.sa_handler = [](int) { sem_post(&signalled); };
  action.sa_flags = SA_RESTART;
  sigaction(SIGTERM, &action, &former_term_);
  sigaction(SIGINT, &action, &former_int_);
  listener_ = std::jthread([on_signal = std::move(on_signal)](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      if (sem_wait(&signalled) == 0 && !stop.stop_requested()) on_signal();
    }
  });
}

StopSignals::~StopSignals() {
  sigaction(SIGTERM, &former_term_, nullptr);
  sigaction(SIGINT, &former_int_, nullptr);
  listener_.request_stop();
  sem_post(&signalled);
}

}  // namespace piste::service
