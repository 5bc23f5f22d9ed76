#pragma once

#include <absl/status/status.h>

#include <vector>

#include <piste/internal/database_host.h>

#include "engine/database/redriven_records.h"
#include "engine/plan.h"
#include "piste_database.pb.h"
#include "state/passed_records.h"

namespace piste::engine {

// What the journal must hold so that a database can catch up from any earlier position: where the
// input began, how many records have come, and which were passed over.
class DatabaseProgress {
 public:
  DatabaseProgress(Log& log, TopicPartition input, internal::DatabaseParts& parts);

  // `placed` is whether the journal has a position in the input.
  absl::Status Load(bool placed);
  // The task stands here, with so many records since its last cut.
  void NotePosition(int64_t next_offset, uint64_t uncut_records);
  // The offsets that it has passed over since then.
  std::vector<int64_t>& newly_passed() { return newly_passed_; }
  // A dead letter has been redriven, after so many records since the last cut. It is null if it has
  // failed again.
  void NoteRedriven(const Record* record, uint64_t uncut_records) {
    redriven_.Add(record, value_.records() + uncut_records, next_offset_, value_);
  }
  // Changes the state, for the checkpoint that is being cut.
  absl::Status Save(uint64_t uncut_records);

  const stored::DatabaseProgress& value() const { return value_; }

 private:
  void ForgetRemovedInput();

  Log& log_;
  const TopicPartition input_;
  Value<std::string>& saved_;
  state::PassedRecords passed_;
  RedrivenRecords redriven_;

  stored::DatabaseProgress value_;
  bool has_origin_ = false;
  bool origin_moved_ = false;
  int64_t next_offset_ = INT64_MIN;
  std::vector<int64_t> newly_passed_;
  Reply<absl::StatusOr<Extent>> extent_;
  int64_t measure_from_ = 0;
};

}  // namespace piste::engine
