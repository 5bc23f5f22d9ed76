#include "engine/ports/topic_rules.h"

#include <fmt/core.h>

namespace piste::engine {

TopicRules::TopicRules(const TopicFacts& facts)
    : max_record_bytes_(facts.max_record_bytes),
      needs_key_(facts.compacted()),
      max_ahead_ms_(facts.max_ahead_ms),
      max_behind_ms_(facts.max_behind_ms) {}

absl::Status TopicRules::Objection(size_t bytes) const {
  if (bytes <= max_record_bytes_)
    return absl::InvalidArgumentError("the topic is compacted, so a record needs a key");
  return absl::InvalidArgumentError(
      fmt::format("the record has {} bytes, and the topic's max.message.bytes leaves room for {}",
                  bytes, max_record_bytes_));
}

absl::Status TopicRules::CheckTimestamp(int64_t timestamp_ms,
                                        absl::FunctionRef<int64_t()> wall_clock) const {
  // librdkafka takes 0 to mean now.
  if (timestamp_ms <= 0)
    return absl::InvalidArgumentError("a timestamp must be later than the start of 1970");
  if (max_ahead_ms_ == INT64_MAX && max_behind_ms_ == INT64_MAX) return absl::OkStatus();
  const int64_t ahead_ms = timestamp_ms - wall_clock();
  if (ahead_ms <= max_ahead_ms_ && -ahead_ms <= max_behind_ms_) return absl::OkStatus();
  return absl::InvalidArgumentError(fmt::format(
      "its timestamp is {} ms from now, which is more than the topic's message.timestamp.{}.max.ms",
      ahead_ms, ahead_ms > 0 ? "after" : "before"));
}

}  // namespace piste::engine
