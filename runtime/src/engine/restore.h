#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <optional>

#include "engine/plan.h"
#include "engine/scan.h"
#include "engine/takeover.h"
#include "piste_journal.pb.h"
#include "state/journaled_state.h"

namespace piste::engine {

// A user's processor with its state, as of `position`.
struct Instance {
  std::unique_ptr<Processor> processor;
  std::unique_ptr<state::JournaledState> state;
  // Empty before the partition's first checkpoint.
  stored::Position position;
};

// Runs the user's constructor.
absl::StatusOr<Instance> MakeInstance(const internal::StreamWiring& wiring);

// The record that opens a spell of ownership.
Write StartRecord(const Stream& stream, int32_t partition, const std::string& writer);

// Fills a new instance from the journal, up to our start record.
class Restore {
 public:
  Restore(Log& log, const Stream& stream, Partition partition, Provenance provenance,
          Instance instance);

  // Gives whether it is complete. DataLoss means that the journal does not add up, which a later
  // owner's writes and compaction can also cause.
  absl::StatusOr<bool> Advance();

  Instance TakeInstance() { return std::move(instance_); }

 private:
  void Load(std::span<const Record> records);
  absl::Status Verify();
  absl::Status VerifyWiring() const;

  const Stream& stream_;
  Provenance provenance_;
  Instance instance_;
  Scan scan_;
  std::optional<std::string> last_position_;
};

}  // namespace piste::engine
