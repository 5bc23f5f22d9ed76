#pragma once

#include <absl/status/statusor.h>

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "admin/connection.h"
#include "engine/sharing/crew.h"
#include "engine/takeover/writer.h"
#include "piste_journal.pb.h"

namespace piste::admin {

using Positions = std::map<PartitionId, stored::Position>;

// Partitions that a command has taken, by the same steps as a worker. Their owners commit what they
// have done, and follow the journal until the loan ends, however it ends. Then they take the
// partitions anew, also those that were stopped.
//
// After an error it is fit only to be destroyed.
class Loan {
 public:
  struct Terms {
    std::vector<PartitionId> partitions;
    // The topics that its commits write to, besides the journals.
    std::vector<std::string> topics;
    // If not, the journals may be missing or damaged, and it cannot commit.
    bool with_journals = true;
  };

  static absl::StatusOr<std::unique_ptr<Loan>> Take(Connection& app, const Terms& terms);
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  // Lets the owners return. Without GiveBack, the claims are left for the next owners to fence.
  ~Loan();

  Connection& app() const { return app_; }
  // As last committed. The format is 0 where there is none.
  const Positions& positions() const { return positions_; }
  // The offset of its own start record.
  int64_t epoch(const PartitionId& partition) const { return epochs_.at(partition); }

  // One transaction: the writes, then these position records, whose format it fills in. Every
  // journal that gets rows needs one. It fails if anyone has taken a partition since.
  absl::Status Commit(Positions positions, engine::Transaction writes = {});
  // To the claims topic. Nothing fences this.
  absl::Status Append(engine::RecordQueue records);
  // Records the journals' ids, and copies the offsets to the groups, as an owner does after a
  // commit.
  absl::Status Publish();
  // Gives up the claims and the seats. Until it is destroyed, only a replay takes them.
  absl::Status GiveBack();

 private:
  Loan(Connection& app, std::vector<PartitionId> partitions);

  absl::Status Prepare(const Terms& terms);
  absl::Status AwaitEarlierLoans();
  absl::Status TakeSeats();
  absl::Status Claim();
  absl::Status StartJournals();
  void FreeSeats();
  bool leased() const;

  Connection& app_;
  const std::vector<PartitionId> partitions_;
  engine::Plan plan_;
  std::shared_ptr<engine::Log> log_;
  engine::Ownership* ownership_ = nullptr;
  engine::Counters counters_;
  std::optional<engine::Crew> crew_;
  std::optional<engine::World> world_;
  std::optional<engine::Writer> writer_;

  std::map<PartitionId, std::string> claim_keys_;
  std::map<PartitionId, int64_t> epochs_;
  Positions positions_;
};

}  // namespace piste::admin
