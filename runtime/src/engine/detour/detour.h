#pragma once

#include <absl/status/status.h>

#include <optional>
#include <utility>

#include "engine/detour/redrive.h"
#include "engine/detour/replayer.h"

namespace piste::engine {

// What a task does before it goes on with its inputs, because its position record says so: first a
// replay, and then a redrive. In `APP replay` it also tells where the task is to end.
class Detour {
 public:
  static bool IsNeeded(const World& world, const Instance& instance);
  explicit Detour(TaskParts task);
  Detour(const Detour&) = delete;
  Detour& operator=(const Detour&) = delete;

  // After the inputs have advanced. It may throw, if the local cache fails.
  absl::Status Advance();
  // No call is to be made for now.
  bool blocks() const;
  // Each is null unless the next calls are its.
  Replayer* replayer() { return replayer_ ? &*replayer_ : nullptr; }
  Redrive* redrive() { return redrives() && redrive_.open() ? &redrive_ : nullptr; }
  void FinishLetter() { redrive_.Finish(); }

  // With --until-end. `plainly` is what holds for a task with no detour.
  bool reached_goal(bool plainly) const;

  // Whether there is progress to store, since the last Settle.
  bool moved() const { return progress() != settled_; }
  void Settle() { settled_ = progress(); }
  void Describe(stored::Position& position) const;

 private:
  bool redrives() const { return !replayer_ && order_ == nullptr; }
  std::pair<bool, int64_t> progress() const;
  void HoldInputs();
  bool inputs_held() const;

  const TaskParts task_;
  const ReplayOrder* const order_;  // Null unless this is `APP replay`.
  std::optional<Replayer> replayer_;
  Redrive redrive_{task_};
  std::pair<bool, int64_t> settled_;
};

}  // namespace piste::engine
