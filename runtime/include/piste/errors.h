// What becomes of a record that fails.
#pragma once

#include <absl/status/status.h>

#include <cstdint>
#include <string_view>

namespace piste {

// For any error but Unavailable and DeadlineExceeded, which are always tried again.
enum class ErrorPolicy {
  kStop,        // The partition stops just before the record.
  kDeadLetter,  // The record goes to the topic <app>.<processor>.dead-letters.
  kSkip,
  kEvent,  // As kDeadLetter, and for a named event, event.error.<name> is published.
};

// What App::OnError is shown. The views hold until it returns.
struct Error {
  enum Outcome { kRetried, kDeadLettered, kSkipped, kPartitionStopped, kAppStopped };

  absl::Status status;
  Outcome outcome;
  // Empty and -1 for an error of the whole process.
  std::string_view processor;
  int32_t partition = -1;
  // Of the record, if one failed. For a Due, the topic is "@" and the member's name, and the offset
  // is the due time in milliseconds.
  std::string_view topic;
  int64_t offset = -1;
  std::string_view key;
};

// Counted since the process started. What is done again after a crash, a takeover or a replay
// counts again.
struct Metrics {
  uint64_t late_records = 0;
  uint64_t retries = 0;
  uint64_t dead_letters = 0;
  uint64_t skipped_records = 0;
  uint64_t unknown_events = 0;
  uint64_t repeated_events = 0;  // That DropRepeats has dropped.
  uint64_t error_events = 0;
  uint64_t refused_reply_topics = 0;  // That a request named, and the processor does not allow.
};

}  // namespace piste
