#include "admin/target.h"

#include <absl/strings/numbers.h>
#include <absl/time/time.h>

namespace piste::admin {

std::string Target::ToString() const {
  if (kind == kOffset) return std::to_string(number);
  if (kind == kTime)
    return absl::FormatTime("%Y-%m-%dT%H:%M:%E*SZ", absl::FromUnixMillis(number),
                            absl::UTCTimeZone());
  return kind == kStart ? "start" : "end";
}

absl::StatusOr<Target> ParseTarget(const std::string& text) {
  if (text == "start" || text == "earliest") return Target{Target::kStart};
  if (text == "end" || text == "latest") return Target{Target::kEnd};
  if (int64_t offset = 0; absl::SimpleAtoi(text, &offset) && offset >= 0)
    return Target{Target::kOffset, offset};
  for (const char* format : {"%Y-%m-%d%ET%H:%M:%E*S%Ez", "%Y-%m-%d%ET%H:%M%Ez", "%Y-%m-%d"}) {
    absl::Time time;
    if (absl::ParseTime(format, text, &time, nullptr) && time >= absl::UnixEpoch() &&
        time != absl::InfiniteFuture())
      return Target{Target::kTime, absl::ToUnixMillis(time)};
  }
  return absl::InvalidArgumentError(
      fmt::format("\"{}\" is no place in a topic. Give start, end, an offset, a date such as "
                  "2025-01-31, or a time with its zone such as 2025-01-31T12:00:00Z",
                  text));
}

absl::StatusOr<int64_t> Locate(Connection& app, const TopicPartition& partition,
                               const Target& target) {
  if (target.kind == Target::kTime) return app.servers().OffsetAt(partition, target.number);
  PISTE_ASSIGN_OR_RETURN(const engine::Extent extent, app.Measure(partition));
  if (target.kind != Target::kOffset)
    return target.kind == Target::kStart ? extent.begin : extent.end;
  if (target.number >= extent.begin && target.number <= extent.end) return target.number;
  return absl::OutOfRangeError(
      fmt::format("topic {} partition {} has no offset {}: it starts at {}, and ends at {}",
                  partition.topic, partition.partition, target.number, extent.begin, extent.end));
}

}  // namespace piste::admin
