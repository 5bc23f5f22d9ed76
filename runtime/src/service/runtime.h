#pragma once

#include <absl/status/status.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "service/planning/blueprint.h"

namespace piste::service {

// Runs a driver on a thread that can be abandoned: neither a stuck handler nor librdkafka's
// destructor has a timeout, and stopping must have one.
class Runtime {
 public:
  Runtime();
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  ~Runtime();

  absl::Status Start(const Blueprint& blueprint);
  void Stop();
  bool stopping() const;
  absl::Status Wait();

 private:
  struct Shared;

  absl::Status AwaitEnd();

  const std::shared_ptr<Shared> shared_;
  std::atomic<bool> started_ = false;
  std::mutex waiting_;  // Guards the rest.
  std::thread thread_;
  engine::Duration timeout_{};
  std::optional<absl::Status> result_;
};

}  // namespace piste::service
