#pragma once

#include <absl/status/status.h>

#include <memory>
#include <string>

#include "engine/ports/log.h"
#include "kafka/client.h"

namespace piste::kafka {

// Sets a group's offsets without joining it. It has a consumer to itself, since an unanswered
// commit holds up all else on a consumer, and since librdkafka's admin call for this can abort the
// process when a connection drops.
class ConsumerGroup {
 public:
  ConsumerGroup(Site& site, std::string name) : site_(site), name_(std::move(name)) {}

  // These block.
  absl::Status SetOffsets(const engine::Offsets& offsets);
  absl::StatusOr<engine::Offsets> ReadForeignOffsets(
      const std::vector<engine::TopicPartition>& partitions);

 private:
  absl::Status Connect();
  absl::Status Commit(const rd_kafka_topic_partition_list_t& offsets);

  Site& site_;
  std::string name_;
  std::unique_ptr<Client> client_;
};

}  // namespace piste::kafka
