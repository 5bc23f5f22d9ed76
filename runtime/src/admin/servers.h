// What a command needs of an app's servers. The calls block, and are for one thread.
#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <string>
#include <vector>

#include "engine/plan.h"

namespace piste::admin {

class Servers {
 public:
  virtual ~Servers() = default;

  virtual engine::Catalog& catalog() = 0;
  // For the plan's claims and topics. The plan must outlive it.
  virtual absl::StatusOr<std::shared_ptr<engine::Log>> OpenLog(const engine::Plan& plan) = 0;
  // The way by which the app's processes know of each other. Each call gives the same.
  virtual absl::StatusOr<engine::Ownership*> Join(const std::string& app) = 0;
  // Returns when the logs or the fleet may have news, or after a moment.
  virtual absl::Status Wait() = 0;

  virtual engine::Time now() = 0;
  virtual int64_t wall_ms() = 0;
  virtual std::string UniqueId() = 0;
  // Its host and pid.
  virtual engine::Member self() = 0;

  // Of the first record from that time on, or else the end.
  virtual absl::StatusOr<int64_t> OffsetAt(const engine::TopicPartition& partition,
                                           int64_t time_ms) = 0;
  virtual absl::StatusOr<engine::Offsets> GroupOffsets(const std::string& group) = 0;
  virtual absl::StatusOr<int> CountGroupMembers(const std::string& group) = 0;
  // These two succeed too for what does not exist.
  virtual absl::Status DeleteGroup(const std::string& group) = 0;
  virtual absl::Status DeleteTopic(const std::string& topic) = 0;
};

}  // namespace piste::admin
