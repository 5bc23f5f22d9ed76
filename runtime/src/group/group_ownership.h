#pragma once

#include <absl/status/statusor.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "alarm.h"
#include "engine/plan.h"
#include "engine/ports/catalog.h"
#include "engine/ports/ownership.h"
#include "group/attendance.h"
#include "group/fleet_topic.h"
#include "group/membership.h"
#include "host/will.h"
#include "kafka/client.h"

namespace piste::group {

// Ownership without ZooKeeper. The consumer group <app>.@fleet says who is alive, and the topic
// <app>.fleet what each process announces and wants. A thread of its own joins both to Attendance,
// which has the rules.
class GroupOwnership final : public engine::RemoteOwnership {
 public:
  // `wake` is called, on another thread, when the fleet, the lease or failure() have changed.
  // `site` and `catalog` are used only during this call: closing the site does not hinder Close.
  // With a `sessions_folder`, a death on this host frees the seats at once: see host/will.h.
  static absl::StatusOr<std::unique_ptr<GroupOwnership>> Open(
      kafka::Site& site, engine::Catalog& catalog, const std::string& app,
      std::chrono::milliseconds session_timeout, engine::Report report, std::function<void()> wake,
      const std::filesystem::path& sessions_folder = {});
  GroupOwnership(const GroupOwnership&) = delete;
  GroupOwnership& operator=(const GroupOwnership&) = delete;
  ~GroupOwnership() override;

  void Announce(const engine::Member& self) override;
  void Want(const engine::PartitionId& partition) override;
  void Release(const engine::PartitionId& partition) override;
  std::shared_ptr<const engine::Fleet> fleet() override;
  engine::Time lease_end() override { return lease_end_; }

  absl::Status failure() override;
  // It waits for no longer than the session timeout.
  absl::Status Close(engine::Time deadline) override;

 private:
  GroupOwnership(const kafka::Options& options, Membership::Terms terms, engine::Report report,
                 std::function<void()> wake);

  void Run(host::Will::Terms will_terms);
  void Listen();
  void Speak(host::Will& will);
  // Gives whether the engine has news.
  bool Publish();
  void ReportLease();
  void NoteError(const absl::Status& status);

  const Membership::Terms terms_;
  const engine::Report report_;
  const std::function<void()> wake_;
  std::atomic<engine::Time> lease_end_{engine::Time::min()};
  std::atomic<bool> stopping_ = false;
  Alarm alarm_;

  std::mutex mutex_;
  std::condition_variable gone_;
  Attendance attendance_;
  std::shared_ptr<const engine::Fleet> published_ = std::make_shared<const engine::Fleet>();
  absl::Status failure_;
  bool closing_ = false;

  // Only the thread uses these.
  kafka::Site site_;
  std::unique_ptr<FleetTopic> topic_;
  std::unique_ptr<Membership> membership_;
  FleetTopic::Appended appended_;
  engine::Time quiet_until_;
  bool away_ = false;

  std::thread thread_;
};

}  // namespace piste::group
