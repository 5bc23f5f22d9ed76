#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/status.h>

#include <map>
#include <optional>
#include <set>

#include "engine/plan.h"
#include "host/rerun.h"
#include "service/settings/settings.h"

namespace piste::service {

// Turns the settings that a worker shares with its supervisor into its own.
absl::Status BecomeWorker(const host::Role& role, Settings& settings);

// Of so many workers.
std::set<int32_t> NumbersBelow(int32_t end);

// How long a worker that keeps ending waits for its next run.
class Backoff {
 public:
  engine::Duration After(engine::Duration run);
  // How many runs in a row were short.
  int failures() const { return failures_; }

 private:
  int failures_ = 0;
};

// Keeps worker processes running. One thread makes all calls, and the workers die with it.
class Supervisor {
 public:
  struct Hooks {
    // The numbers of the workers that are wanted now.
    absl::FunctionRef<absl::StatusOr<std::set<int32_t>>()> wanted;
    // Called once, when all of the first workers run.
    absl::FunctionRef<void()> on_started;
    absl::FunctionRef<bool()> must_stop;
  };

  Supervisor(const Settings& settings, engine::Report report)
      : settings_(settings), report_(std::move(report)) {}

  // Returns when it must stop, when one of the first workers cannot start, or when --until-end is
  // done. No worker is left then.
  absl::Status Run(const Hooks& hooks);

 private:
  struct Worker {
    std::optional<host::Rerun> process;
    std::optional<absl::Status> start;
    engine::Time since;  // When its run began, or is to begin.
    Backoff backoff;
    std::optional<absl::Status> result;  // Once it is not to run again.
  };

  absl::Status Watch(const Hooks& hooks);
  absl::Status Tend(int32_t number, Worker& worker);
  // `how` completes "worker N ...".
  absl::Status OnEnd(int32_t number, Worker& worker, const host::Rerun::End& end,
                     const std::string& how);
  absl::Status StopAll();
  void SignalAll(int signal) const;
  void ReapOrphans() const;

  const Settings& settings_;
  const engine::Report report_;
  std::map<int32_t, Worker> workers_;
  bool started_ = false;
};

}  // namespace piste::service
