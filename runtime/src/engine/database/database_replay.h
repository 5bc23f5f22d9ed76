#pragma once

#include <absl/status/statusor.h>

#include "engine/database/redriven_records.h"
#include "engine/task/call.h"
#include "engine/task/failures.h"
#include "engine/task/inputs.h"
#include "engine/world.h"
#include "piste_database.pb.h"
#include "state/passed_records.h"

namespace piste::engine {

// Gives a DatabaseProcessor again, with publishing muted, the records that the journal has and its
// database lacks.
class DatabaseReplay {
 public:
  struct Span {
    stored::DatabasePosition from;
    stored::DatabasePosition to;
    // The numbers of the redriven records between them.
    uint64_t redriven_from;
    uint64_t redriven_to;
  };

  // Of `input` it uses all but the feed.
  DatabaseReplay(const World& world, const Stream& stream, int32_t partition, Span span,
                 const Inputs::Input& input, Table<std::string>& passed, Failures& failures);

  // Replays what has arrived, and gives whether it is complete.
  absl::StatusOr<bool> Advance(SliceOver slice_over);
  const stored::DatabasePosition& reached() const { return reached_; }

 private:
  // Where the catch-up began, perhaps in an earlier instance. A skip of what is lost names it.
  Place beginning() const { return feed_.PlaceOf(reached_.catching_up_from()); }
  absl::Status MeasureInput();
  absl::StatusOr<bool> ReplayRedriven(SliceOver slice_over);
  absl::Status ReplayBatch(std::span<const Record> batch, SliceOver slice_over);
  absl::Status Replay(const Record& record);
  void Count(size_t records);
  bool Exhausted() const;
  absl::Status CheckWhole() const;

  const World& world_;
  const Span span_;
  const Inputs::Input& input_;
  state::PassedRecords passed_;
  RedrivenRecords redriven_;
  Failures& failures_;

  Feed feed_;
  Call call_;
  Reply<absl::StatusOr<Extent>> extent_;
  bool input_too_short_ = false;
  stored::DatabasePosition reached_;
  uint64_t next_redriven_;
  // How many records come before that one, and where the input stood.
  uint64_t redriven_after_ = 0;
  int64_t redriven_at_ = INT64_MAX;
};

// Some of what the database lacks is gone from the input. That is an error, unless `skip` names
// the place where the database stands.
absl::Status MissingInput(const World& world, const Place& database_place);

}  // namespace piste::engine
