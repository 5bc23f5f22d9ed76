#pragma once

#include <absl/status/statusor.h>

#include <mutex>

#include "engine/ports/outlet.h"
#include "kafka/options.h"
#include "lane.h"
#include "testing/sandbox.h"

namespace piste::testing {

// Writes each record to the sandbox at once. Callbacks run on a thread of their own, as the real
// ones do, so code that waits for one, or holds a lock that it takes, behaves the same.
class MemoryOutlet final : public engine::Outlet {
 public:
  MemoryOutlet(Sandbox& sandbox, kafka::Partitioner partitioner, absl::Status failure)
      : sandbox_(sandbox), partitioner_(partitioner), failure_(std::move(failure)) {}

  // Unless it is OK, each delivery fails with it.
  void set_failure(absl::Status failure);

  absl::Status Send(const engine::Outgoing& record, OnDelivery on_delivery) override;
  absl::StatusOr<Delivery> SendAndWait(const engine::Outgoing& record) override;
  absl::Status Flush() override;
  absl::Status Close() override;

 private:
  absl::StatusOr<Delivery> Write(const engine::Outgoing& record);
  void Report(const OnDelivery& on_delivery, const absl::StatusOr<Delivery>& outcome);
  absl::Status CheckMayWait() const;

  Sandbox& sandbox_;
  const kafka::Partitioner partitioner_;
  std::mutex mutex_;
  absl::Status failure_;
  engine::Losses losses_;
  bool closed_ = false;
  Lane callbacks_;
};

}  // namespace piste::testing
