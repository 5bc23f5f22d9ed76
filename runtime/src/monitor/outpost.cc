#include "monitor/outpost.h"

#include <algorithm>

namespace piste::monitor {

void Outpost::AddTo(Picture& picture, Duration stuck_after) {
  const Time too_old = picture.taken_at - stuck_after;
  const Turn turn = turn_.load(std::memory_order_acquire);
  const Time since = turn_since_.load(std::memory_order_relaxed);
  const bool held_up = since < too_old;
  // A restart would only begin the user's Restore again.
  const bool restoring = turn.restoring;
  picture.worker_stuck |= held_up && !restoring;

  const std::lock_guard lock(mutex_);
  picture.starting |= !word_.joined;
  picture.stopping |= word_.stopping;
  for (int32_t slot = 0; const auto& [id, left] : word_.partitions) {
    PartitionStatus& status = picture.partitions[id] = left;
    const bool its_turn = slot++ == turn.slot;
    // Records may have come during a long call.
    if (since < picture.taken_at - kWordEvery) status.at_end = false;
    const bool working =
        status.condition == Condition::kRunning || status.condition == Condition::kRetrying;
    if (held_up && its_turn) {
      status.condition = restoring ? Condition::kRestoring : Condition::kStuck;
      status.calling_since = since;
    } else if (held_up && working) {
      status.condition = Condition::kBlocked;
    } else if (status.calling_since < too_old) {
      status.condition = Condition::kStuck;
    } else if (working && !picture.leased) {
      status.condition = Condition::kPaused;
    }
  }
}

bool Outpost::Ask(const std::shared_ptr<LookUp>& look_up) {
  {
    const std::lock_guard lock(mutex_);
    const auto is_it = [&](const auto& partition) { return partition.first == look_up->partition; };
    if (std::ranges::none_of(word_.partitions, is_it)) return false;
  }
  look_ups_.Add(look_up);
  wake_();
  return true;
}

}  // namespace piste::monitor
