#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <memory>
#include <span>

#include "engine/log.h"

namespace piste::engine {

// Reads a compacted partition from its beginning through a record that we have just written. Ending
// there needs no word from the broker that the end has come, which can be stale.
class Scan {
 public:
  Scan(Log& log, TopicPartition partition, int64_t own_offset);

  // Shows what has arrived to `visit`, a batch at a time. Gives whether the scan is complete.
  absl::StatusOr<bool> Advance(absl::FunctionRef<void(std::span<const Record>)> visit);

 private:
  Log& log_;
  TopicPartition partition_;
  int64_t own_offset_;
  Reply<absl::StatusOr<Extent>> extent_;
  std::unique_ptr<Inbox> inbox_;
};

}  // namespace piste::engine
