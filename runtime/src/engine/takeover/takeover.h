#pragma once

#include <absl/status/statusor.h>

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "engine/takeover/claims.h"
#include "engine/takeover/scan.h"
#include "engine/takeover/writer.h"
#include "engine/world.h"

namespace piste::engine {

// What the claims topic remembers of a partition's journal.
struct Provenance {
  std::string journal_id;  // Empty if no checkpoint is on record.
  // The processor has run before, when its inputs had no such partition.
  bool added_later = false;
  bool was_stopped = false;
  RecordedSkips skips;
};

// Makes our writer the only one that can commit for some partitions: appends a claim on each, reads
// the claims up to ours, fences the writers of earlier ones, and then removes those.
class Takeover {
 public:
  // `keys` holds a new claim key for each partition.
  Takeover(const World& world, const Writer& writer, std::map<PartitionId, std::string> keys);

  // Gives whether it is complete. Without the lease it fences nobody.
  absl::StatusOr<bool> Advance(bool leased);

  Provenance ProvenanceOf(const PartitionId& partition) const;

 private:
  enum class Stage { kAppending, kReading, kRead, kFencing, kRemoving, kComplete };

  absl::Status Step(bool leased);
  absl::Status ReadClaims();
  absl::Status FenceEarlierWriters();
  absl::Status RemoveOnceFenced();

  const World& world_;
  const Writer& writer_;
  std::map<PartitionId, std::string> keys_;

  Stage stage_ = Stage::kAppending;
  Reply<absl::StatusOr<int64_t>> append_;
  int64_t own_offset_ = 0;
  std::optional<Scan> scan_;
  Claims claims_;
  std::map<std::string, Reply<>> fences_;
  RecordQueue tombstones_;
};

}  // namespace piste::engine
