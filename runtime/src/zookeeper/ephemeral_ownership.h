#pragma once

#include <absl/status/statusor.h>

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "engine/plan.h"
#include "engine/ports/ownership.h"
#include "zookeeper/layout.h"
#include "zookeeper/mirror.h"
#include "zookeeper/session.h"
#include "zookeeper/standing.h"
#include "zookeeper/will.h"

namespace piste::zookeeper {

// Members and seats as ephemeral nodes. A thread of its own makes the nodes match what is wanted,
// renews the lease, and replaces the session when it is lost.
class EphemeralOwnership final : public engine::RemoteOwnership {
 public:
  // `wake` is called, on another thread, when the fleet, the lease or failure() have changed.
  static absl::StatusOr<std::unique_ptr<EphemeralOwnership>> Open(Options options,
                                                                  const std::string& app,
                                                                  engine::Report report,
                                                                  std::function<void()> wake);
  EphemeralOwnership(const EphemeralOwnership&) = delete;
  EphemeralOwnership& operator=(const EphemeralOwnership&) = delete;
  ~EphemeralOwnership() override;

  void Announce(const engine::Member& self) override;
  void Want(const engine::PartitionId& partition) override;
  void Release(const engine::PartitionId& partition) override;
  std::shared_ptr<const engine::Fleet> fleet() override;
  engine::Time lease_end() override { return lease_end_; }

  absl::Status failure() override;
  absl::Status Close(engine::Time deadline) override;

 private:
  EphemeralOwnership(Options options, const std::string& app, engine::Report report,
                     std::function<void()> wake);

  void OnEvent(const std::string& path);
  void Nudge();  // With the mutex held.
  void Run();
  void TendSession();
  void RenewLease();
  void ReportLease();
  absl::Status Reconcile();
  absl::Status Apply(std::vector<Session::Write> writes);
  void Show(engine::Fleet seen, const Wishes& granted);
  void Recover(const absl::Status& error);
  void EndSession();

  const Options options_;
  const Layout layout_;
  const engine::Report report_;
  const std::function<void()> wake_;
  std::atomic<engine::Time> lease_end_{engine::Time::min()};

  std::mutex mutex_;
  std::condition_variable changed_;
  Standing standing_;
  absl::Status failure_;
  bool has_news_ = false;
  bool closing_ = false;
  std::optional<absl::Status> closed_;

  // Only the thread uses these, but for the events that the mirror is told of.
  Mirror mirror_;
  std::unique_ptr<Session> session_;
  std::optional<host::Will> will_;
  engine::Time last_answer_;
  bool away_ = false;

  std::thread thread_;
};

}  // namespace piste::zookeeper
