#include "monitor/picture.h"

#include <algorithm>

namespace piste::monitor {

Health Picture::health() const {
  Condition worst = worker_stuck ? Condition::kStuck : Condition::kElsewhere;
  for (const auto& [id, status] : partitions) worst = std::max(worst, status.condition);
  if (worst >= Condition::kStopped) return {NameOf(worst), worst != Condition::kStuck, false};
  if (stopping) return {"stopping", true, false};
  if (starting) return {"starting", true, false};
  if (!kafka_reachable) return {"kafka_unreachable", true, false};
  if (!leased) return {NameOf(Condition::kPaused), true, false};
  if (worst >= Condition::kRetrying) return {NameOf(worst), true, worst == Condition::kRetrying};
  return {"ok", true, true};
}

const engine::Seat* Picture::SeatOf(const PartitionId& partition) const {
  const auto seat = fleet->seats.find(partition);
  return seat != fleet->seats.end() ? &seat->second : nullptr;
}

}  // namespace piste::monitor
