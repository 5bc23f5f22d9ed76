#pragma once

#include <absl/status/statusor.h>

#include <atomic>
#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>

#include "engine/ownership.h"
#include "engine/plan.h"
#include "zookeeper/session.h"

namespace piste::zookeeper {

// Seats as ephemeral nodes. A thread of its own makes the nodes match what is wanted, renews the
// lease, and replaces the session when it is lost.
class EphemeralOwnership final : public engine::RemoteOwnership {
 public:
  // `wake` is called, on another thread, when the seats, the lease or failure() have changed.
  static absl::StatusOr<std::unique_ptr<EphemeralOwnership>> Open(Options options,
                                                                  const std::string& app,
                                                                  engine::Report report,
                                                                  std::function<void()> wake);
  EphemeralOwnership(const EphemeralOwnership&) = delete;
  EphemeralOwnership& operator=(const EphemeralOwnership&) = delete;
  ~EphemeralOwnership() override;

  void Announce(const engine::Member& /*self*/) override {}
  void Want(const engine::PartitionId& partition) override;
  void Release(const engine::PartitionId& partition) override;
  std::shared_ptr<const engine::Fleet> fleet() override;
  engine::Time lease_end() override { return lease_end_; }

  // An error that waiting will not cure.
  absl::Status failure() override;
  // Gives up all seats, for good. Fails if some may still stand at the deadline.
  absl::Status Close(engine::Time deadline) override;

 private:
  EphemeralOwnership(Options options, const std::string& app, engine::Report report,
                     std::function<void()> wake);

  std::string PathOf(const engine::PartitionId& partition) const;
  void OnEvent(const std::string& path);
  void Run();
  void TendSession();
  void RenewLease();
  void ReportLease();
  void ReconcileNodes();
  absl::StatusOr<engine::Seat> Acquire(const std::string& path);
  absl::Status Vacate(const std::string& path);
  void EndSession();

  const Options options_;
  const std::string folder_;
  const engine::Report report_;
  const std::function<void()> wake_;
  std::atomic<engine::Time> lease_end_{engine::Time::min()};

  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::string, engine::PartitionId> wanted_;  // By path.
  std::set<std::string> stale_;                        // Paths to look at again.
  std::map<engine::PartitionId, engine::Seat> seats_;
  std::shared_ptr<const engine::Fleet> published_;  // Null when it is out of date.
  absl::Status failure_;
  bool has_news_ = false;
  bool closing_ = false;
  std::optional<absl::Status> closed_;

  // Only the thread uses these.
  std::unique_ptr<Session> session_;
  std::map<std::string, uint64_t> tenures_;  // Of the nodes that are ours.
  uint64_t last_tenure_ = 0;
  engine::Time last_answer_;
  bool away_ = false;

  std::thread thread_;
};

}  // namespace piste::zookeeper
