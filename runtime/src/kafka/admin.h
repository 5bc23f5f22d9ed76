#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "engine/ports/catalog.h"
#include "engine/ports/log.h"
#include "kafka/client.h"

namespace piste::kafka {

// For one of piste's own topics. `broker_settings` are empty if they may not be read.
int ReplicasFor(Properties broker_settings, int live_brokers);

// Questions to the cluster, and changes to it. The calls block, and any thread may make them.
class Admin final : public engine::Catalog {
 public:
  static absl::StatusOr<std::unique_ptr<Admin>> Open(Site& site);

  absl::StatusOr<std::vector<std::string>> List() override;
  absl::StatusOr<engine::Topics> Describe(const std::vector<std::string>& names) override;
  absl::Status Create(const std::vector<engine::OwnTopic>& topics) override;
  absl::Status Grow(const std::string& name, int32_t partitions) override;

  absl::StatusOr<int32_t> CountPartitions(const std::string& topic) {
    return client_->CountPartitions(topic);
  }
  // All of them, or none.
  absl::StatusOr<std::map<int32_t, engine::Extent>> Measure(const std::string& topic,
                                                            const std::vector<int32_t>& partitions);
  // One that has no leader does not fail the others.
  std::map<int32_t, absl::StatusOr<engine::Extent>> MeasureEach(
      const std::string& topic, const std::set<int32_t>& partitions);

  // For commands. admin/servers.h explains them.
  absl::StatusOr<int64_t> OffsetAt(const engine::TopicPartition& partition, int64_t time_ms);
  absl::StatusOr<engine::Offsets> GroupOffsets(const std::string& group);
  absl::StatusOr<int> CountGroupMembers(const std::string& group);
  absl::Status DeleteGroup(const std::string& group);
  absl::Status DeleteTopic(const std::string& topic);

 private:
  using Config = std::map<std::string, std::string>;
  using Send = absl::FunctionRef<void(rd_kafka_AdminOptions_t*, rd_kafka_queue_t*)>;

  Admin(Site& site, std::unique_ptr<Client> client) : site_(site), client_(std::move(client)) {}

  absl::StatusOr<Event> Request(Send send);
  // Leaves out what the client may not read.
  absl::StatusOr<std::map<std::string, Config>> ReadConfigs(rd_kafka_ResourceType_t type,
                                                            const std::vector<std::string>& names);
  absl::StatusOr<int> ChooseReplicas();
  absl::Status TryCreate(const std::vector<engine::OwnTopic>& topics, int replicas);
  absl::Status AwaitPartitions(const std::string& name, int32_t partitions);
  absl::StatusOr<PartitionList> ListOffsets(const std::string& topic,
                                            const std::vector<int32_t>& partitions, int64_t which);

  Site& site_;
  std::unique_ptr<Client> client_;
};

}  // namespace piste::kafka
