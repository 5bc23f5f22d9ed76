#pragma once

#include <absl/status/status.h>

#include <cstddef>
#include <memory>
#include <optional>
#include <string>

#include <piste/due.h>

#include "engine/plan.h"

namespace piste::engine {

// What a dead letter may have more than its record.
inline constexpr size_t kDeadLetterExtraBytes = size_t{4} << 10;

// Its text, cut short if it is long.
std::string BriefCause(const absl::Status& cause);

// The record's headers, and after them those that say where it came from and why it failed.
// docs/formats.md is the reference.
std::string DeadLetterHeaders(const Place& place, const Record& record, const absl::Status& cause,
                              bool muted);
// What stands for a Due's own headers: a window's span, and nothing for a timer.
std::string WindowHeaders(const Due<std::string>& due);

// What a dead letter was made from.
struct Letter {
  std::string topic;  // As in a Place.
  // The key and the value are views of the dead letter's.
  Record record;
  std::unique_ptr<std::string> headers;
  // For a timer or a window. It has a timer's span unless the letter holds a window's.
  std::optional<Due<std::string>> due;
  // It failed in a replay, so its outputs have been published.
  bool muted = false;
  int64_t own_offset = 0;
};

// Nothing if piste has not written it, or a later version has.
std::optional<Letter> OpenLetter(const Record& dead_letter);

}  // namespace piste::engine
