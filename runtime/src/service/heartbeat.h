#pragma once

#include <absl/status/statusor.h>

#include <atomic>
#include <memory>
#include <string>
#include <thread>

#include "alarm.h"
#include "kafka/admin.h"
#include "kafka/sender.h"
#include "service/settings/settings.h"

namespace piste::service {

// While it lives, it tells `heartbeat.topic` that this process is alive. docs/formats.md has the
// record.
class Heartbeat {
 public:
  // Null if no topic is named.
  static absl::StatusOr<std::unique_ptr<Heartbeat>> Start(const Settings& settings,
                                                          const engine::Plan& plan,
                                                          kafka::Site& site, kafka::Admin& admin,
                                                          const engine::Report& report);
  ~Heartbeat();

 private:
  Heartbeat(const Settings& settings, const engine::Plan& plan,
            std::unique_ptr<kafka::Sender> sender, engine::Report report);

  void Run(const std::stop_token& stop);
  void Beat(uint64_t sequence);
  void OnOutcome(const absl::Status& outcome);

  const Supervision options_;
  const engine::Report report_;
  const std::string key_;
  const std::string description_;  // The members that never change.
  std::atomic<bool> under_way_ = false;
  std::atomic<bool> quiet_ = false;
  const std::unique_ptr<kafka::Sender> sender_;
  Alarm alarm_;
  std::jthread thread_;
};

}  // namespace piste::service
