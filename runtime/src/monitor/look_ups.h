#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <atomic>
#include <future>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "engine/slot.h"

namespace piste::monitor {

struct StoredRow {
  std::string key;
  std::string bytes;
};

// A key has several rows only in windows.
using Found = absl::StatusOr<std::vector<StoredRow>>;

struct LookUp {
  engine::PartitionId partition;
  std::string table;
  std::string key;
  engine::Time asked_at;
  std::promise<Found> answer;
  std::future<Found> answered = answer.get_future();
};

// One worker's look-ups. A running instance is ahead of what is committed, so a row is read only
// while its instance is just as it was cut, and is shown only once that checkpoint has committed.
class LookUps {
 public:
  // Null if the partition has no task that may answer.
  using TaskOf = absl::FunctionRef<const engine::Task*(const engine::PartitionId&)>;

  // Any thread may call it. To lose interest in the answer, drop the look-up.
  void Add(const std::shared_ptr<LookUp>& look_up);

  // The rest is for the worker's thread.
  void OnCut(TaskOf task_of);
  void OnCommitOver(bool committed);
  // Gives when the oldest was asked that needs a checkpoint, or Time::max().
  engine::Time AfterStep(TaskOf task_of);

 private:
  struct Reading {
    std::shared_ptr<LookUp> look_up;
    Found found;
  };

  engine::Time ReadWhatIsIntact(TaskOf task_of);

  std::mutex mutex_;  // For the next.
  std::vector<std::weak_ptr<LookUp>> waiting_;
  std::atomic<bool> any_waiting_ = false;

  std::vector<Reading> read_;
  bool committing_ = false;
};

}  // namespace piste::monitor
