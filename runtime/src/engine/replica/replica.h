#pragma once

#include <absl/status/statusor.h>

#include <optional>
#include <string>

#include "engine/replica/cache_keeper.h"
#include "engine/replica/instance.h"
#include "engine/takeover/scan.h"
#include "engine/takeover/takeover.h"
#include "engine/world.h"

namespace piste::engine {

// A process's copy of one partition's state. It starts from the local cache and follows the
// journal, as a standby or up to our own start record. While a task runs on it, it is told of the
// checkpoints in place of reading them.
//
// DataLoss means that the copy does not add up, and is to be dropped with its cache. Besides a
// damaged journal, a stale cache or a later owner's writes and compaction can cause that.
class Replica {
 public:
  Replica(const World& world, const Stream& stream, int32_t number, Instance instance,
          CacheKeeper::Opening opening);
  Replica(const Replica&) = delete;
  Replica& operator=(const Replica&) = delete;
  // The processor goes before the cache, as its destructor may read rows that have spilled.
  ~Replica() { instance_.processor.reset(); }

  // Takes in what has arrived.
  absl::Status Follow(Time now);
  // The same, through our start record. Gives whether the instance is ready to run.
  absl::StatusOr<bool> Restore(Time now, int64_t epoch, const Provenance& provenance);

  // A task has committed this position record. Its offset may be unknown.
  void OnCheckpoint(const stored::Anchor& anchor);
  // The task has ended with all its changes committed. The rows go to a processor that has not run.
  void Renew(Instance fresh);

  Instance& instance() { return instance_; }
  const state::JournaledState& state() const { return *instance_.state; }
  // Once it has been restored: where the inputs stood at the last checkpoint.
  Offsets restored_offsets() const;
  CacheKeeper& keeper() { return keeper_; }
  const CacheKeeper& keeper() const { return keeper_; }
  bool opened() const { return next_offset_.has_value(); }
  // It could take over at once.
  bool warm() const { return warm_; }
  bool caught_up() const;
  // From 0 to 1, of the part of the journal that the cache lacked.
  double share_read() const;
  // Whether some of its rows were read from the local cache.
  bool from_cache() const { return keeper_.found().has_anchor(); }

 private:
  absl::StatusOr<bool> Read(Time now, int64_t own_offset);
  void Load(std::span<const Record> records);
  absl::Status ReadPosition();
  absl::Status Verify(const Provenance& provenance);
  absl::Status VerifyWiring() const;
  void ShowProgress(Time now);

  const World& world_;
  const Stream& stream_;
  const int32_t number_;
  Instance instance_;
  Progress progress_;
  CacheKeeper keeper_;

  std::optional<Scan> scan_;
  std::optional<int64_t> next_offset_;  // Unknown until the cache is open.
  // The last position record that was read, or the cache's.
  stored::Anchor latest_;
  bool has_position_ = false;
  bool position_parsed_ = true;
  bool at_checkpoint_ = true;  // No row has come since.
  bool foreign_ = false;
  bool warm_ = false;

  Time show_progress_at_ = Time::max();
  int64_t first_offset_ = 0;
};

}  // namespace piste::engine
