// A processor whose state is in your own database, exactly once.
#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>

#include <string>

#include <piste/processor.h>

namespace piste {

// Beside its state, the database holds an epoch and a position for each partition. Unavailable and
// DeadlineExceeded are retried. After any error the instance is destroyed, and the next one learns
// from Restore what the database holds, so an instance should never reconnect.
class DatabaseState : public internal::Hookable {
 public:
  DatabaseState(const DatabaseState&) = delete;
  DatabaseState& operator=(const DatabaseState&) = delete;
  virtual ~DatabaseState() = default;

  // In one transaction: fail if the stored epoch is above partition.epoch(), store that epoch, and
  // return the stored position, which is empty at first.
  virtual absl::StatusOr<std::string> Restore(Partition& partition) = 0;

  // In one transaction: fail unless the stored epoch is checkpoint.partition().epoch(), and write
  // all changes with checkpoint.position(). It runs after the outputs are committed to Kafka.
  virtual absl::Status Flush(const Checkpoint& checkpoint) = 0;

 protected:
  DatabaseState() = default;
};

// It has one input, and no Table or other state of piste's. Records whose outputs are committed but
// which the database lacks are given to Process again, and Publish then does nothing.
template <class... Messages>
class DatabaseProcessor : public DatabaseState, public Handles<Messages>... {};

}  // namespace piste
