#pragma once

#include <absl/status/status.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>

#include "monitor/board.h"
#include "monitor/chronicler.h"
#include "monitor/meters.h"
#include "monitor/server.h"
#include "monitor/worker_watch.h"

namespace piste::monitor {

// Watches a process's workers, for the HTTP server and for the user's observer.
class Monitor {
 public:
  // What the workers of one plan work with.
  struct Surroundings {
    engine::Ownership& ownership;
    MeasureTopic measure;
    std::function<void(int32_t worker)> wake;
  };

  static bool IsWanted(const Options& options) {
    return !options.address.empty() || options.observer;
  }
  Monitor(Options options, const engine::Plan& draft, kafka::Partitioner partitioner,
          engine::Report report);

  // Starts the server, if one is wanted.
  absl::Status Open();
  // Before the plan's workers are made. It gives the plan our address, and listens to its errors.
  absl::Status Attach(engine::Plan& plan, Surroundings surroundings);
  // On the worker's own thread.
  std::unique_ptr<WorkerWatch> Watch(int32_t worker, engine::Crew& crew,
                                     engine::Counters& counters);

  // Frees the port at once, and shows the user's observer no more. Any thread may call it.
  void Abandon();
  // Waits for its threads. It uses the surroundings no more.
  void Close();

 private:
  void Observe(const Observation& observation);

  const Options options_;
  const std::string app_;
  const engine::Report report_;
  Board board_;
  Meters meters_;
  RowFinder rows_;
  std::atomic<uint64_t> records_ = 0;
  std::atomic<bool> abandoned_ = false;

  std::mutex observing_;  // For the user's observer, and the next.
  bool observer_threw_ = false;

  std::string advertised_;
  std::mutex serving_;  // For the next.
  std::unique_ptr<Server> server_;
  std::optional<Chronicler> chronicler_;
};

}  // namespace piste::monitor
