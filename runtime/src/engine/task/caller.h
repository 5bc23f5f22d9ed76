#pragma once

#include <absl/status/status.h>

#include <optional>
#include <utility>
#include <vector>

#include "engine/replica/instance.h"
#include "engine/task/call.h"
#include "engine/task/dead_letter.h"
#include "engine/task/failures.h"
#include "engine/task/inputs.h"
#include "engine/task/timekeeper.h"

namespace piste::engine {

// Why a task does not go on.
struct Trouble {
  enum Remedy {
    kCommitAndStop,  // All that it has done is sound.
    kReplay,         // On a new instance, with what Failures has learnt.
    kRetryLater,     // The same, after a wait.
    kRebuild,        // The local cache has failed.
    kDropAndStop,    // The partition stays at its last checkpoint.
    kProveAndStop,   // The same, once a commit has shown that no later owner is the cause.
  };

  Remedy remedy;
  absl::Status cause;
};

// Makes an instance's Process calls. One that fails leaves no trace, and is then tried again,
// dead-lettered or skipped, or stops the partition.
class Caller {
 public:
  // Rows that have to be saved early go to `journal`.
  Caller(const World& world, const Stream& stream, int32_t partition, Instance& instance,
         Failures& failures, RecordQueue& journal, std::optional<Trouble>& trouble);

  // `time` is null for a processor that has no use for it.
  void BeginBatch(Time now, Timekeeper* time);
  // These give whether the record or the row is done with.
  bool Handle(Inputs::Input& input, const Record& record);
  bool Fire(const Timekeeper::Due& due);
  bool Refire(internal::Expiry& expiry, const Letter& letter);
  // The same for a record whose call has failed, and has left no trace.
  bool Settle(const Place& place, const Record& record, const absl::Status& cause);

  // From now on, adds the offset of each record that is dead-lettered or skipped. Gives the list
  // that it had before.
  std::vector<int64_t>* ListPassedIn(std::vector<int64_t>* offsets) {
    return std::exchange(passed_, offsets);
  }

  Call& call() { return call_; }
  const Call& call() const { return call_; }
  // The rows are as if the call that is the trouble had not been made.
  bool rows_sound() const { return rows_sound_; }
  // No call may follow before a checkpoint. That is so when a failure that took a replay has been
  // passed, or the next replay would meet it again.
  bool awaits_cut() const { return awaits_cut_; }
  bool in_trouble() const { return trouble_.has_value(); }
  void AwaitCut() { awaits_cut_ = true; }
  void OnCut() { awaits_cut_ = false; }
  // User code may have caught the exception, or failed because of it. If so, it is the trouble.
  bool CacheFailed();

 private:
  bool Timed(internal::Phase first, absl::FunctionRef<bool()> work);
  // Gives the status of the call, of which a failure has left no trace. Gives nothing if the
  // instance cannot go on.
  std::optional<absl::Status> CallWithDue(absl::FunctionRef<Occasion()> occasion,
                                          const Record& shown,
                                          absl::FunctionRef<absl::Status()> process);
  void SetTimes(int64_t event_time);
  absl::Status Finish();
  bool Undo(const Occasion& occasion, const absl::Status& cause);
  absl::Status Recall(const Occasion& occasion, std::string_view key);
  bool SettleDue(const Timekeeper::Due& due, const Place& place, Record record,
                 const absl::Status& cause);

  const World& world_;
  const Stream& stream_;
  const int32_t partition_;
  state::JournaledState& state_;
  Failures& failures_;
  RecordQueue& journal_;
  std::optional<Trouble>& trouble_;
  Call call_;
  std::vector<int64_t>* passed_ = nullptr;

  Time now_;
  Timekeeper* time_ = nullptr;
  size_t undo_limit_ = 0;
  bool rows_sound_ = true;
  bool awaits_cut_ = false;
};

}  // namespace piste::engine
