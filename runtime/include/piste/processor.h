// The class that a user derives from.
#pragma once

#include <absl/status/status.h>

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <piste/context.h>
#include <piste/internal/hooks.h>
#include <piste/internal/rows.h>

namespace piste {

namespace internal {
struct ViewLink;
}

// The partition that an instance has been given.
class Partition {
 public:
  Partition(int32_t number, int64_t epoch) : number_(number), epoch_(epoch) {}

  int32_t number() const { return number_; }
  // Each later instance for this partition has a greater epoch, so a store outside Kafka can use
  // it to refuse the writes of a stale owner.
  int64_t epoch() const { return epoch_; }

 private:
  int32_t number_;
  int64_t epoch_;
};

// The checkpoint that a Flush belongs to.
class Checkpoint {
 public:
  using Offsets = std::map<std::string, int64_t>;

  Checkpoint(Partition partition, Offsets offsets, std::string position = "")
      : partition_(partition), offsets_(std::move(offsets)), position_(std::move(position)) {}

  const Partition& partition() const { return partition_; }
  // For each input topic, the offset after the last record that was processed.
  const Offsets& offsets() const { return offsets_; }
  // Opaque bytes, for a DatabaseProcessor to store with its state. Empty for other processors.
  const std::string& position() const { return position_; }

 private:
  Partition partition_;
  Offsets offsets_;
  std::string position_;
};

// What all processors share. An instance serves one partition for one spell of ownership, and is
// called by one thread at a time. Its constructor must do no I/O and change no state. An exception
// from any call counts as an error status.
class Processor : public internal::Hookable {
 public:
  Processor(const Processor&) = delete;
  Processor& operator=(const Processor&) = delete;
  virtual ~Processor();

  // Runs once, when state holds the last checkpoint, before the first Process.
  virtual absl::Status Restore(Partition& /*partition*/) { return absl::OkStatus(); }

  // Runs just before a checkpoint is cut, if a record was processed since the last one. If it
  // fails, nothing is committed. What it writes outside Kafka may be written again after a crash.
  virtual absl::Status Flush(const Checkpoint& /*checkpoint*/) { return absl::OkStatus(); }

 protected:
  Processor();

 private:
  friend struct internal::ViewLink;
  std::vector<std::shared_ptr<internal::ViewLink>> views_;

  friend class internal::StateAccess;
  std::vector<std::unique_ptr<internal::Rows>> state_;
};

template <class T>
class Handles {
 public:
  // A call that fails leaves no trace in state or outputs.
  virtual absl::Status Process(const T& message, Context& context) = 0;

 protected:
  ~Handles() = default;
};

// Derive from this with one type for each Process overload: the T of each input topic,
// Deleted<T> where the topic has tombstones, and each Event<"name", T> that is of interest.
template <class... Messages>
class StreamProcessor : public Processor, public Handles<Messages>... {};

}  // namespace piste
