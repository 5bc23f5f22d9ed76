#pragma once

#include <absl/status/status.h>

#include <atomic>
#include <functional>
#include <memory>
#include <thread>

#include "alarm.h"
#include "engine/worker.h"
#include "kafka/kafka_log.h"

namespace piste::monitor {
class Monitor;
class WorkerWatch;
}  // namespace piste::monitor

namespace piste::service {

// Steps one worker, with its own Kafka clients and a real clock, until it has handed over.
class WorkerThread {
 public:
  // Each is stronger than the one before.
  enum class Order { kRun, kLeave, kStop, kAbandon };

  // What the threads of a process share.
  struct Shared {
    const engine::Plan& plan;
    engine::Ownership& ownership;
    engine::Disk* disk;
    engine::Crew& crew;
    const engine::Report& report;
    const std::atomic<Order>& order;
    engine::Duration shutdown_timeout;
    // Rung when a thread begins to stop, and when it ends.
    Alarm& supervisor;
    monitor::Monitor* monitor;  // Null if nothing is watching.
  };

  // The log's wake-ups must ring `alarm`.
  WorkerThread(Shared shared, int32_t number, std::unique_ptr<kafka::KafkaLog> log, Alarm& alarm)
      : shared_(shared), number_(number), log_(std::move(log)), alarm_(alarm) {}

  // `prepare` is called on the new thread.
  void Start(std::function<void()> prepare);

  // It has begun to stop, though nobody has told it to.
  bool quit() const { return quit_; }
  bool ended() const { return ended_; }
  // Once it has ended.
  const absl::Status& result() const { return result_; }

 private:
  absl::Status Run(engine::Worker& worker);
  void Turn(engine::Worker& worker, engine::Time wake_by);

  const Shared shared_;
  const int32_t number_;
  const std::unique_ptr<kafka::KafkaLog> log_;
  Alarm& alarm_;
  engine::Time inputs_polled_at_;
  monitor::WorkerWatch* watch_ = nullptr;

  std::atomic<bool> quit_ = false;
  std::atomic<bool> ended_ = false;
  absl::Status result_;
  std::jthread thread_;
};

}  // namespace piste::service
