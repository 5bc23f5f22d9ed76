#pragma once

#include <absl/status/status.h>

#include <atomic>
#include <deque>
#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "alarm.h"
#include "engine/plan.h"
#include "kafka/admin.h"
#include "lane.h"
#include "monitor/monitor.h"
#include "service/heartbeat.h"
#include "service/planning/growth.h"
#include "service/replay.h"
#include "service/settings/settings.h"
#include "service/worker_thread.h"

namespace piste::service {

// Joins a process's workers to real servers and a real disk. One thread calls Connect, Run and
// Disconnect.
class Driver {
 public:
  struct Hooks {
    // Called on each thread that is to run user code.
    std::function<void()> on_thread;
    // The app has begun to stop, for whatever reason.
    std::function<void()> on_stopping;
  };

  Driver(Settings settings, engine::Plan draft, engine::Report report);

  // Reaches the servers, and sets up the topics.
  absl::Status Connect();
  // Runs the workers until they have handed their partitions over, and gives their result.
  absl::Status Run(const Hooks& hooks);
  // May wait long for servers that are away.
  void Disconnect();

  // Any thread may call these.
  void Stop() { Give(Order::kLeave); }
  // Ends the run however far it has got, and frees the seats. The next owners fence the writers.
  absl::Status Abandon(engine::Time deadline);

 private:
  using Order = WorkerThread::Order;

  // The workers for one plan. When an input grows, another shift takes over.
  struct Shift {
    std::shared_ptr<const engine::Plan> plan;  // Shared with the look for growth.
    std::optional<engine::Crew> crew;
    std::atomic<Order> order = Order::kRun;
    std::deque<WorkerThread> threads;
  };

  void OpenDisk();
  absl::Status ReachServers(engine::Plan& plan);
  absl::Status ConnectToKafka(engine::Plan& plan);
  absl::Status JoinFleet(kafka::Site* site, engine::Catalog* catalog);
  absl::Status PrepareShift(engine::Plan plan);
  // Gives the next shift's plan, if there is to be one.
  NewPlan RunShift(const Hooks& hooks);
  absl::Status NoticeFailure(const NewPlan& next);
  // Gives the order that the workers now have.
  Order OrderShift(bool must_stop);
  engine::Reply<NewPlan> LookForGrowth();
  void Give(Order order);
  void WakeWorkers();

  const Settings settings_;
  const engine::Plan draft_;
  const engine::Report report_;
  std::atomic<Order> order_ = Order::kRun;
  Alarm supervisor_;
  std::deque<Alarm> alarms_;  // One for each worker.

  std::filesystem::path sessions_folder_;
  std::unique_ptr<engine::Disk> disk_;
  std::mutex mutex_;  // For setting the next two, which Abandon uses.
  std::unique_ptr<kafka::Site> site_;
  std::unique_ptr<engine::RemoteOwnership> ownership_;
  std::unique_ptr<kafka::Admin> admin_;
  std::unique_ptr<Heartbeat> heartbeat_;
  std::unique_ptr<monitor::Monitor> monitor_;  // Null if nothing is watching.
  std::unique_ptr<Replay> replay_;             // Null unless that is the verb.
  std::unique_ptr<Shift> shift_;
  std::optional<Lane> growth_lane_{std::in_place};
};

}  // namespace piste::service
