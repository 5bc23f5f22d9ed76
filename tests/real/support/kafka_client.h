#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include <piste/context.h>

#include "kafka/handles.h"

namespace piste::real {

struct Message {
  std::optional<std::string> key;
  std::optional<std::string> value;
  int32_t partition = 0;
  int64_t timestamp_ms = 0;  // 0 sends the present time.
  std::vector<Header> headers;

  bool operator==(const Message&) const = default;
};

void PrintTo(const Message& message, std::ostream* out);

// The rest of the world: a plain client that shares no logic with piste's. Failures throw.
class KafkaClient {
 public:
  using Properties = std::map<std::string, std::string>;
  using Handle = kafka::Owned<rd_kafka_t, rd_kafka_destroy>;

  KafkaClient();
  // What it sends belongs to one transaction, which is open until EndTransaction.
  explicit KafkaClient(const std::string& transactional_id);
  void EndTransaction(bool commit);

  // These return when the change shows.
  void CreateTopic(const std::string& topic, int partitions, const Properties& settings = {});
  void DeleteTopic(const std::string& topic);
  void DeleteRecordsBefore(const std::string& topic, int32_t partition, int64_t offset);

  int CountPartitions(const std::string& topic);
  Properties Settings(const std::string& topic);
  // The high watermark.
  int64_t End(const std::string& topic, int32_t partition);
  // Negative if the group has none.
  int64_t GroupOffset(const std::string& group, const std::string& topic, int32_t partition);

  void Send(const std::string& topic, const std::vector<Message>& messages);
  // All committed records, each partition's in order. Waits until there are `at_least`, and then
  // for every transaction that has begun to end.
  std::vector<Message> Read(const std::string& topic, size_t at_least = 0);

 private:
  Handle producer_;
};

}  // namespace piste::real
