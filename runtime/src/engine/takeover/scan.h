#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <cstdint>
#include <memory>
#include <span>

#include "engine/ports/log.h"

namespace piste::engine {

// Reads one of piste's own partitions, for ever or through a record that we have just written.
// Ending there needs no word from the broker that the end has come, which can be stale.
class Scan {
 public:
  static constexpr int64_t kEndless = INT64_MAX;

  Scan(Log& log, TopicPartition partition, int64_t from, Headers headers);

  // Shows what has arrived to `visit`, a batch at a time, and gives whether it has shown
  // `own_offset`. DataLoss means that the partition is no longer the one that was being read.
  absl::StatusOr<bool> Advance(int64_t own_offset,
                               absl::FunctionRef<void(std::span<const Record>)> visit);

  // The offset after the last record shown.
  int64_t position() const { return position_; }
  // After an Advance to that offset: whether all is shown, even if no record is there.
  bool passed(int64_t offset) const;
  // About how many offsets lie beyond.
  int64_t unread() const;

 private:
  absl::Status Open(const absl::StatusOr<Extent>& extent);

  Log& log_;
  TopicPartition partition_;
  int64_t position_;
  Headers headers_;
  Reply<absl::StatusOr<Extent>> extent_;
  std::unique_ptr<Inbox> inbox_;
};

}  // namespace piste::engine
