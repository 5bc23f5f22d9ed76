#pragma once

#include <absl/status/statusor.h>

#include <array>
#include <atomic>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "engine/ports/catalog.h"
#include "engine/ports/log.h"
#include "kafka/client.h"
#include "kafka/ration.h"

namespace piste::kafka {

// An idempotent producer, transactional if it is given an id. The calls block, and are for one
// thread at a time.
class Producer {
 public:
  // It may write to any of `topics`.
  static absl::StatusOr<std::unique_ptr<Producer>> Open(Site& site, const engine::Topics& topics,
                                                        const std::string& transactional_id);

  // Ends whatever an earlier holder of the id has begun, and fences it.
  absl::Status InitTransactions();
  // Learns the topics' partitions and leaders, ahead of the first write.
  absl::Status LearnTopics();
  // The same with patience, for a producer that has no transactional id.
  absl::Status PrepareToAppend();

  // After an error from either of these, the producer is fit only to be destroyed.
  absl::StatusOr<engine::Receipt> Commit(engine::Transaction transaction);
  absl::StatusOr<engine::Receipt> Append(engine::Transaction writes);

 private:
  struct Destination {
    int32_t partitions;
    size_t max_record_bytes;
    int32_t keyless_turn = 0;
    bool written = false;  // By the last commit or append.
  };

  Producer(Site& site, const engine::Topics& topics);

  absl::Status SendAll(engine::Transaction& writes);
  absl::Status Send(engine::Write& write, Ration& ration, int64_t* last_offset);
  int32_t Place(const engine::Record& record, Destination& topic) const;
  void AddToBatch(int32_t partition, const engine::Record& record, int64_t* last_offset);
  absl::Status SendBatches(rd_kafka_topic_t* topic);
  absl::Status SendAlone(rd_kafka_topic_t* topic, int32_t partition, const engine::Record& record,
                         int64_t* last_offset);
  absl::Status AwaitRoom(rd_kafka_resp_err_t refusal);
  absl::Status AwaitDeliveries();
  absl::Status Explain(const absl::Status& failure);
  void OnDelivery(const rd_kafka_message_t& message);

  Site& site_;
  std::map<std::string, Destination> destinations_;
  engine::Time relearn_at_;
  engine::Time rested_at_;
  Ration::Amount batch_limits_;
  std::array<engine::Record, 512> peeked_;
  // Messages for each partition of the topic that is being sent.
  std::vector<std::vector<rd_kafka_message_t>> batches_;
  std::vector<int32_t> filled_;

  engine::Receipt receipt_;
  absl::Status delivery_;
  std::atomic<int> end_requests_ = 0;
  std::unique_ptr<Client> client_;
};

}  // namespace piste::kafka
