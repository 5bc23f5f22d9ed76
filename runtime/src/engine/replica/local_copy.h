#pragma once

#include <absl/status/statusor.h>

#include <optional>

#include "engine/replica/replica.h"

namespace piste::engine {

// Whether a process has a replica of a partition: makes one when it is needed, drops one that does
// not add up, and tells the fleet how warm it is.
class LocalCopy {
 public:
  LocalCopy(const World& world, const Stream& stream, int32_t number);

  absl::Status Follow(Time now);
  // After DataLoss there is no replica, and the next is read from the journal alone.
  absl::StatusOr<bool> Restore(Time now, int64_t epoch, const Provenance& provenance);
  // Looks after the cache and the memory. Gives when to call it again.
  Time Keep(const CacheKeeper::Moment& moment);

  // It is not warm without them.
  void NoteViews(bool warm);
  bool warm() const { return replica_ && replica_->warm() && views_warm_; }

  void OnCheckpoint(const stored::Anchor& anchor);
  // A task has ended, and left nothing uncommitted in the replica.
  void Renew();
  void Drop();
  // Gives whether the cache may be to blame.
  bool DropWithCache(const absl::Status& cause);
  // Earlier failures to add up may have been a later owner's doing.
  void ForgetDoubts() {
    failed_follows_ = failed_restores_ = 0;
    follow_from_ = Time::min();
  }
  // The journal alone has failed to add up so often that it is not just changing under the reader.
  bool hopeless() const;

  Replica* replica() { return replica_ ? &*replica_ : nullptr; }
  const Replica* replica() const { return replica_ ? &*replica_ : nullptr; }

 private:
  absl::Status Make();
  void Announce();

  const World& world_;
  const Stream& stream_;
  const PartitionId id_;
  std::optional<Replica> replica_;
  Disk::Contents next_contents_ = Disk::kKeep;
  // In a row, and not counting those that the cache may have caused.
  int failed_follows_ = 0;
  int failed_restores_ = 0;
  Time follow_from_ = Time::min();
  int failed_caches_ = 0;  // Since the last checkpoint.
  Warmth announced_ = Warmth::kCold;
  bool views_warm_ = false;
  bool warned_of_memory_ = false;
};

}  // namespace piste::engine
