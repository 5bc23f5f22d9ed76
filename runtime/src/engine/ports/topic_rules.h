#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/status.h>

#include <cstddef>
#include <cstdint>
#include <string_view>

#include <piste/internal/record.h>

#include "engine/ports/catalog.h"

namespace piste::engine {

// Refuses a record that the topic's broker would refuse, along with the rest of its batch.
class TopicRules {
 public:
  explicit TopicRules(const TopicFacts& facts);

  // `bytes` counts the key, the value and the packed headers.
  bool Allow(std::string_view key, size_t bytes) const {
    return bytes <= max_record_bytes_ && !(needs_key_ && internal::IsNull(key));
  }
  // Why Allow has said no.
  absl::Status Objection(size_t bytes) const;

  absl::Status CheckTimestamp(int64_t timestamp_ms, absl::FunctionRef<int64_t()> wall_clock) const;

 private:
  size_t max_record_bytes_;
  bool needs_key_;
  int64_t max_ahead_ms_;
  int64_t max_behind_ms_;
};

}  // namespace piste::engine
