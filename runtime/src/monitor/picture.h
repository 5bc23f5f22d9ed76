// A process at one moment, as the pages show it.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "engine/ports/log.h"
#include "engine/ports/ownership.h"

namespace piste::monitor {

using engine::Duration;
using engine::PartitionId;
using engine::Time;

// Of a partition in this process. Each is graver than the one before.
enum class Condition {
  kElsewhere,
  kStandby,
  kWarming,
  kRunning,
  kRetrying,
  kTaking,
  kBlocked,  // By another partition's long call on the same worker.
  kRestoring,
  kPaused,  // The lease has run out.
  kStopped,
  kStuck,
};

inline constexpr auto kConditionNames = std::to_array<std::string_view>(
    {"elsewhere", "standby", "warming", "running", "retrying", "taking", "blocked", "restoring",
     "paused", "stopped", "stuck"});

inline std::string_view NameOf(Condition condition) {
  return kConditionNames[static_cast<size_t>(condition)];
}

struct PartitionStatus {
  bool owned() const { return condition >= Condition::kRunning; }

  Condition condition = Condition::kElsewhere;
  // It may quote records.
  std::string cause;
  uint64_t records = 0;
  // Of the copy in this process.
  bool has_copy = false;
  uint64_t rows = 0;
  uint64_t memory_bytes = 0;
  double share_restored = 0;

  engine::Offsets offsets;
  bool at_end = false;
  std::optional<int64_t> lag;
  // When the oldest call that is under way began.
  Time calling_since = Time::max();
};

using Statuses = std::map<PartitionId, PartitionStatus>;

struct Health {
  std::string_view status;
  // A restart would not help.
  bool alive;
  bool ready;
};

struct Picture {
  Health health() const;
  // Null if nobody holds it.
  const engine::Seat* SeatOf(const PartitionId& partition) const;

  Time taken_at;
  std::shared_ptr<const engine::Fleet> fleet = std::make_shared<const engine::Fleet>();
  // All of the app's, also those that this process does not run.
  Statuses partitions;
  bool starting = true;
  bool stopping = false;
  bool leased = false;
  bool kafka_reachable = true;
  bool worker_stuck = false;
};

}  // namespace piste::monitor
