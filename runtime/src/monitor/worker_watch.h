#pragma once

#include <absl/container/flat_hash_map.h>

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include <piste/observation.h>

#include "engine/worker.h"
#include "monitor/outpost.h"
#include "monitor/sampler.h"

namespace piste::monitor {

// Watches one worker from its own thread: times what it does, leaves word at its outpost, and
// answers look-ups.
class WorkerWatch final : public engine::Onlooker {
 public:
  using Observe = std::function<void(const Observation&)>;

  WorkerWatch(std::shared_ptr<Outpost> outpost, Observe observe, engine::Crew& crew,
              engine::Ownership& ownership, engine::Counters& counters);

  // As Worker::Step, for a worker whose onlooker this is.
  engine::Wish Step(engine::Worker& worker, Time now, engine::SliceOver slice_over);

  void OnTurn(const engine::Slot* slot) override;
  void OnCut(const engine::Transaction& transaction) override;
  void OnCommitOver(bool committed) override;
  std::optional<internal::Stopwatch> StartTiming() override;
  void OnTimed(const internal::Stopwatch& stopwatch) override;

 private:
  struct Watched {
    const engine::Slot* slot;
    uint64_t unreported_records = 0;
    // While it is being taken.
    std::optional<Time> claimed_at;
    std::optional<Time> restoring_at;
  };
  struct Commit {
    Time began;
    uint64_t bytes = 0;
  };

  void Meet(const engine::Worker& worker);
  // Gives whether it should be made known at once.
  bool Update(size_t index, Time now);
  void TimeTakeover(Watched& watched, Time now);
  void LeaveWord();
  Time AnswerLookUps(engine::Worker& worker, Time now);
  const engine::Task* TaskOf(const PartitionId& partition) const;

  const std::shared_ptr<Outpost> outpost_;
  const Observe observe_;
  engine::Crew& crew_;
  engine::Ownership& ownership_;
  const engine::Counters& counters_;
  Sampler sampler_;

  std::vector<Watched> watched_;
  absl::flat_hash_map<const engine::Slot*, int32_t> indexes_;
  Outpost::Word word_;
  Time word_due_ = Time::min();
  int32_t turn_ = Outpost::Turn::kNoSlot;
  uint64_t records_before_turn_ = 0;
  std::optional<Commit> commit_;
};

}  // namespace piste::monitor
