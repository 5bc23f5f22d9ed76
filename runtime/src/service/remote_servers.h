#pragma once

#include <memory>
#include <string>
#include <vector>

#include "admin/servers.h"
#include "alarm.h"
#include "kafka/admin.h"
#include "kafka/kafka_log.h"
#include "service/settings/settings.h"

namespace piste::service {

// A real Kafka, and ZooKeeper where it is needed.
class RemoteServers final : public admin::Servers {
 public:
  // Only ZooKeeper is reached yet, and only if the brokers must be found there.
  static absl::StatusOr<std::unique_ptr<RemoteServers>> Open(const Settings& settings,
                                                             engine::Report report);
  ~RemoteServers() override;

  kafka::Site& site() { return site_; }
  kafka::Admin& catalog() override { return *admin_; }

  absl::StatusOr<std::shared_ptr<engine::Log>> OpenLog(const engine::Plan& plan) override;
  absl::StatusOr<engine::Ownership*> Join(const std::string& app) override;
  absl::Status Wait() override;

  engine::Time now() override { return std::chrono::steady_clock::now(); }
  int64_t wall_ms() override;
  std::string UniqueId() override;
  engine::Member self() override;

  absl::StatusOr<int64_t> OffsetAt(const engine::TopicPartition& partition,
                                   int64_t time_ms) override {
    return admin_->OffsetAt(partition, time_ms);
  }
  absl::StatusOr<engine::Offsets> GroupOffsets(const std::string& group) override {
    return admin_->GroupOffsets(group);
  }
  absl::StatusOr<int> CountGroupMembers(const std::string& group) override {
    return admin_->CountGroupMembers(group);
  }
  absl::Status DeleteGroup(const std::string& group) override { return admin_->DeleteGroup(group); }
  absl::Status DeleteTopic(const std::string& topic) override { return admin_->DeleteTopic(topic); }

 private:
  RemoteServers(Settings settings, engine::Report report);

  const Settings settings_;
  const engine::Report report_;
  Alarm alarm_;
  kafka::Site site_;
  std::unique_ptr<kafka::Admin> admin_;
  std::unique_ptr<engine::RemoteOwnership> ownership_;
  std::vector<std::weak_ptr<kafka::KafkaLog>> logs_;
};

}  // namespace piste::service
