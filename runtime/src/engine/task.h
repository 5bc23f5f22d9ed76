#pragma once

#include <absl/status/status.h>

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/call.h"
#include "engine/feed.h"
#include "engine/instance.h"
#include "engine/plan.h"
#include "piste_cache.pb.h"

namespace piste::engine {

// What a partition's instances have learnt for the next one. A failed call is undone by
// dropping its instance, and replaying the input on a new one up to that record.
struct Hindsight {
  std::map<Place, absl::Status> failures;
  // A row could not be saved. Saving after every record finds the one that made it so.
  bool save_each_record = false;
};

// Why a task does not go on.
struct Trouble {
  enum Remedy {
    kCommitAndStop,  // All that it has done is sound.
    kReplay,         // On a new instance, with hindsight.
    kRebuild,        // The local cache has failed.
    kDropAndStop,    // The partition stays at its last checkpoint.
  };

  Remedy remedy;
  absl::Status cause;
};

// One instance at work: records in, user code, and a checkpoint's worth of changes out.
class Task {
 public:
  // Calls the user's Restore.
  Task(const World& world, const Stream& stream, Partition partition, Instance& instance,
       bool start_at_latest, Hindsight& hindsight);

  // Processes what has arrived, until the slice is over or `room` more bytes wait for a checkpoint.
  void Run(Time now, size_t room, SliceOver slice_over);

  // When it next wants a checkpoint; Time::max() if it has nothing to commit.
  Time checkpoint_due() const;
  size_t pending_bytes() const;
  uint64_t uncut_records() const { return uncut_records_; }
  // Adds this partition's part of a checkpoint, and gives its position record, unless that runs
  // into trouble.
  std::optional<stored::Anchor> Cut(Transaction& transaction);
  void OnCommitted() { may_process_ = true; }

  const std::optional<Trouble>& trouble() const { return trouble_; }
  const Processor& processor() const { return *instance_.processor; }
  // The state is just as it was at the last cut.
  bool intact() const;
  bool caught_up() const;
  // Whether each input's position is known.
  bool placed() const;
  Offsets offsets() const;

  bool reached_goal() const;
  void MoveGoal(const std::string& topic);

 private:
  struct Input {
    Feed feed;
    std::unique_ptr<internal::Handler> handler;
    // The position at the last cut, or at the start if there was no need to store it.
    int64_t settled_offset;
  };

  void AddInput(const internal::InputWiring& wiring, bool start_at_latest);
  void AdvanceFeeds();
  Input* NextInput(int64_t& until_timestamp);
  void RunBatch(Input& input, int64_t until_timestamp, size_t output_limit, SliceOver slice_over);
  bool Handle(Input& input, const Record& record);
  bool SkipOrStop(const Place& place, const absl::Status& cause);
  bool CacheFailed();
  void StampChanges(Time now);
  void ForgetPassedFailures();
  absl::Status Flush();
  stored::Position CurrentPosition() const;

  const World& world_;
  const Stream& stream_;
  Partition partition_;
  Instance& instance_;
  Hindsight& hindsight_;
  std::string journal_id_;
  std::vector<Input> inputs_;
  Call call_;
  RecordQueue journal_;

  // "Latest" must be stored before it is acted on, or a crash would move it.
  bool may_process_ = true;
  uint64_t uncut_records_ = 0;
  bool has_published_ = false;
  std::optional<Time> changed_at_;
  std::optional<Time> published_at_;
  std::optional<Trouble> trouble_;
};

}  // namespace piste::engine
