#pragma once

#include <absl/status/status.h>

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>

#include "engine/plan.h"
#include "engine/worker.h"
#include "kafka/kafka_log.h"
#include "service/settings.h"
#include "zookeeper/ephemeral_ownership.h"

namespace piste::service {

// Joins a worker to real servers and a real clock. One thread calls Connect, Run and Disconnect.
class Driver {
 public:
  Driver(Settings settings, engine::Plan draft, engine::Report report);

  // Reaches the servers, and sets up the topics.
  absl::Status Connect();
  // Steps the worker until it has handed its partitions over, and gives its result. `on_stopping`
  // is called when it begins to stop, for whatever reason.
  absl::Status Run(const std::function<void()>& on_stopping);
  // May wait long for servers that are away.
  void Disconnect();

  // Any thread may call these.
  void Stop();
  // Ends the run however far it has got, and frees the seats. The next owners fence the writer.
  absl::Status Abandon(engine::Time deadline);

 private:
  absl::Status ConnectToZooKeeper();
  absl::Status ConnectToKafka();
  void Turn(engine::Worker& worker, engine::Time wake_by);
  void Wake();
  void Sleep(engine::Time until);

  const Settings settings_;
  engine::Plan plan_;
  const engine::Report report_;
  std::atomic<bool> stop_ = false;
  std::atomic<bool> abandoned_ = false;
  engine::Time inputs_polled_at_;

  std::mutex mutex_;
  std::condition_variable woken_;
  bool has_news_ = false;

  std::unique_ptr<zookeeper::EphemeralOwnership> ownership_;
  std::unique_ptr<kafka::Site> site_;
  std::unique_ptr<kafka::Admin> admin_;
  std::unique_ptr<kafka::KafkaLog> log_;
};

}  // namespace piste::service
