#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <memory>

#include "engine/plan.h"
#include "service/settings/settings.h"

namespace piste::service {

// What `APP replay` does around an ordinary run. While it lives, the app's other processes stand
// aside.
class Replay {
 public:
  static bool IsAskedBy(const Settings& settings) {
    return settings.command.verb == Command::Verb::kReplay;
  }
  // The checks that need no server, and the choice of processors.
  static absl::Status Draft(const Settings& settings, engine::Plan& plan);
  // Clears the state, and tells the plan where to end.
  static absl::StatusOr<std::unique_ptr<Replay>> Begin(const Settings& settings, engine::Plan& plan,
                                                       const engine::Report& report,
                                                       std::function<bool()> told_to_stop);
  Replay(const Replay&) = delete;
  Replay& operator=(const Replay&) = delete;
  ~Replay();

  // Turns the outcome of the run into that of the replay.
  absl::Status Conclude(const absl::Status& run, bool interrupted) const;

 private:
  struct Parts;

  Replay();

  std::unique_ptr<Parts> parts_;
};

}  // namespace piste::service
