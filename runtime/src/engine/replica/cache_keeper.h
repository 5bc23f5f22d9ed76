#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <optional>

#include "engine/replica/memory_budget.h"
#include "engine/world.h"
#include "piste_cache.pb.h"
#include "state/journaled_state.h"

namespace piste::engine {

// How far a partition's state has got in its journal.
struct Progress {
  // The last position record that it is known to include, and to have understood.
  std::optional<stored::Anchor> anchor;
  // It includes nothing committed from this offset on.
  int64_t end_offset = 0;
};

// Keeps one partition's local cache close behind its state, and its state within the memory budget.
// Rows go to the cache in sweeps, a batch at a time, and only once they are committed. When a sweep
// is complete, the cache is anchored where it began.
class CacheKeeper {
 public:
  struct Moment {
    Time now;
    MemoryBudget::Rank rank;
    bool changing = false;    // The state has changes that are not cut yet.
    bool committing = false;  // It has some that are cut, and not known to be committed.
    bool caught_up = false;   // So there is time to spare.
    bool closing = false;
  };

  // The request for the cache. Without one, it only accounts for the memory.
  using Opening = Reply<absl::StatusOr<std::unique_ptr<Cache>>>;

  CacheKeeper(const World& world, PartitionId id, state::JournaledState& state,
              const Progress& progress, Opening opening);

  // Gives whether the state has been given what the cache holds, if anything. All else waits.
  bool Open();
  // What that was.
  const stored::CacheMark& found() const { return found_; }

  // Gives when it next has something to do, other than on news from an adapter.
  Time Advance(const Moment& moment);
  // Records that were processed or loaded pay for sweeps when there is no time to spare.
  void NoteWork(uint64_t records) { work_ += records; }
  void OnCommitted();
  bool may_fill() const;
  // Brings up to so many cached rows into memory, if they fit.
  void Fill(size_t rows);

  // No more rows may come into memory until a batch has been written.
  bool stalled() const { return busy() && overdrawn(); }
  // It is over the budget, and spilling cannot mend that.
  bool stuck() const { return overdrawn() && (!writable_ || account_.overrun_by_resident()); }
  bool has_cache() const { return writable_; }
  // Nothing more would be written before closing.
  bool up_to_date() const;

 private:
  bool busy() const { return batch_ || write_.asked(); }
  bool overdrawn() const { return account_.pressure() > 1 && account_.excess() > 0; }
  bool outdated() const;
  bool ShouldSweepToSpill() const;
  size_t dirty_rows() const;
  bool Attach();
  void Account(MemoryBudget::Rank rank);
  void Evict();
  bool ShouldSweep(const Moment& moment) const;
  void SweepBatch();
  void GiveUpWriting(const absl::Status& cause);

  const World& world_;
  const PartitionId id_;
  state::JournaledState& state_;
  const Progress& progress_;
  MemoryBudget::Account account_;

  Opening opening_;
  std::unique_ptr<Cache> cache_;
  bool writable_ = false;
  stored::CacheMark found_;
  std::optional<stored::Anchor> anchor_;  // The cache's.

  bool sweeping_ = false;
  bool first_batch_ = false;
  std::optional<stored::Anchor> sweep_anchor_;
  std::optional<Time> next_sweep_;
  uint64_t work_ = 0;

  struct Batch {
    RecordQueue rows;
    stored::CacheMark mark;
  };
  std::optional<Batch> batch_;  // It waits for its checkpoint's commit.
  Reply<> write_;
  size_t batch_bytes_ = 0;
  // After an eviction that fell short, another waits for a greater excess than this. That
  // comes from growth, or from others taking more of the budget.
  size_t futile_excess_ = 0;
  // Evicting a large row leaves room, and filling that would only bring the row back.
  size_t fill_from_room_ = 0;
};

}  // namespace piste::engine
