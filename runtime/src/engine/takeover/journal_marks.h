// What workers and commands both write to a journal, and both refuse in one.
#pragma once

#include <absl/status/status.h>

#include <algorithm>
#include <string>
#include <string_view>

#include "engine/ports/log.h"
#include "piste_journal.pb.h"

namespace piste::engine {

// The format of a position record that is marked as unfinished. So builds that do not know the mark
// refuse it too.
inline constexpr uint32_t kUnfinishedFormat = 2;

// Of a position, or of a replay's mark. Null if it lists none of that name.
const stored::InputPosition* FindInput(const auto& stored, std::string_view topic) {
  const auto found = std::ranges::find(stored.inputs(), topic, &stored::InputPosition::topic);
  return found != stored.inputs().end() ? &*found : nullptr;
}

// The record that opens a spell of ownership.
Write StartRecord(TopicPartition journal, const std::string& writer);

// Aborted if a command has begun to change the partition, and has not finished.
absl::Status CheckFinished(const stored::Position& position);

// For a journal whose id is not the one on record.
absl::Status ReplacedJournal(const std::string& app, const std::string& processor);

// For a position that lists a topic which the processor has stopped reading.
absl::Status NoLongerAnInput(const std::string& app, const std::string& processor,
                             const std::string& topic);

// The command that makes a processor forget all that it has done.
std::string StartAfreshCommand(const std::string& app, const std::string& processor);

}  // namespace piste::engine
