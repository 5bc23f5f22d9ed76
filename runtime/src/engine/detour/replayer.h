#pragma once

#include <absl/status/status.h>

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/detour/redrive.h"

namespace piste::engine {

// Brings a partition whose state was cleared back to where it stood: the mark. All before the mark
// has been published, so those calls are muted, in whichever process makes them. Nothing beyond it
// is processed or fired meanwhile, so nothing else is.
//
// A record whose dead letter waits for a redrive is left out, or it would count twice.
class Replayer {
 public:
  // The inputs must be held at their marks, or before.
  explicit Replayer(const TaskParts& task);

  // May throw, if the local cache fails.
  absl::Status Advance();
  // Whether there is a call to make.
  bool ready() const { return ready_; }
  bool over() const { return over_; }

  // Whether the record is to be passed with no call.
  bool LeavesOut(const Inputs::Input& input, const Record& record) const;
  // What the wall clock is to show a call that the Caller does not make.
  int64_t WallAt(const Record& record) const {
    return record.timestamp_ms >= 0 ? std::min(record.timestamp_ms, last_wall_) : last_wall_;
  }
  // In place of the Caller's.
  bool Handle(Inputs::Input& input, const Record& record);
  bool Fire(const Timekeeper::Due& due);

  const stored::Replay& mark() const { return mark_; }
  int64_t MarkOf(const Inputs::Input& input) const;
  bool inputs_at_mark() const;

 private:
  // An earlier topic of the same name may have had another record at the offset.
  struct Lettered {
    int64_t offset;
    uint64_t fingerprint;
  };

  absl::Status ReadLetters();
  void ShowWall(int64_t wall_ms);
  bool HadFired(const Timekeeper::Due& due) const;
  void ShowProgress();
  void End();

  const TaskParts& task_;
  const stored::Replay mark_;
  const bool muted_;
  // How far the timers had fired, by the partition's clock and by the wall clock.
  int64_t last_clock_ = INT64_MAX;
  int64_t last_wall_;

  std::optional<LetterReader> letters_;
  std::map<std::string, std::vector<Lettered>> lettered_;  // By topic, and sorted.
  uint64_t letter_count_ = 0;

  bool ready_ = false;
  bool closing_ = false;  // Only rows are left to fire.
  bool over_ = false;
  int64_t show_progress_at_;
};

}  // namespace piste::engine
