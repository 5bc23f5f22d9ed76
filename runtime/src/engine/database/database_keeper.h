#pragma once

#include <absl/status/status.h>

#include <optional>
#include <string>
#include <vector>

#include <piste/internal/database_host.h>

#include "engine/database/database_progress.h"
#include "engine/database/database_replay.h"
#include "engine/world.h"

namespace piste::engine {

// Brings a DatabaseProcessor's database to the journal's position, at the start and after each
// commit. The database is never ahead, and the task processes nothing while it is behind.
//
// After an error the instance must go. Only the next Restore can tell what a failed Flush has done.
class DatabaseKeeper {
 public:
  // `input` is the task's, which is at the last checkpoint and not open yet.
  DatabaseKeeper(const World& world, const Stream& stream, Partition partition, Processor& host,
                 const Inputs::Input& input, Failures& failures);

  absl::Status Restore(const std::string& journal_id);
  // Replays or flushes, if that is due.
  absl::Status Advance(Time now, SliceOver slice_over);
  // The task's input has advanced.
  void NotePosition(uint64_t uncut_records) {
    progress_.NotePosition(input_.feed.position().next_offset(), uncut_records);
  }
  std::vector<int64_t>& newly_passed() { return progress_.newly_passed(); }
  void NoteRedriven(const Record* record, uint64_t uncut_records) {
    progress_.NoteRedriven(record, uncut_records);
  }
  absl::Status Cut(uint64_t uncut_records);
  void OnCommitted() { stage_ = Stage::kFlushing; }

  bool level() const { return stage_ == Stage::kLevel; }
  bool owes_flush() const { return stage_ == Stage::kFlushing; }
  // When Advance has something to do, if no records arrive before.
  Time advance_by() const;
  // A Flush is costly, so outputs do not bring the next checkpoint forward to before then.
  Time rested_at() const { return rested_at_; }

 private:
  enum class Stage { kReplaying, kCommitting, kFlushing, kLevel };

  absl::StatusOr<stored::DatabasePosition> Understand(const std::string& bytes) const;
  absl::Status StartReplay(stored::DatabasePosition from,
                           const std::optional<stored::DatabaseProgress>& unreset);
  absl::Status AdvanceReplay(Time now, SliceOver slice_over);
  void BecomeLevel();
  absl::Status Flush(const stored::DatabasePosition& position);

  const World& world_;
  const Stream& stream_;
  Partition partition_;
  const PartitionId id_;
  internal::DatabaseParts& parts_;
  const Inputs::Input& input_;
  Failures& failures_;

  Stage stage_ = Stage::kReplaying;
  stored::DatabasePosition journal_;
  DatabaseProgress progress_;
  std::optional<DatabaseReplay> replay_;
  // For what has been replayed so far.
  Time flush_at_ = Time::max();
  Time rested_at_ = Time::min();
};

}  // namespace piste::engine
