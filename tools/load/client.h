// Kafka clients for the brokers in KAFKA_BROKERS. Every failure is a std::runtime_error.
#pragma once

#include <librdkafka/rdkafka.h>

#include <chrono>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"

namespace load {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;
using Properties = std::map<std::string, std::string>;

template <auto Destroy>
struct Destroyer {
  void operator()(auto* handle) const { Destroy(handle); }
};

template <typename T, auto Destroy>
using Owned = std::unique_ptr<T, Destroyer<Destroy>>;

using Client = Owned<rd_kafka_t, rd_kafka_destroy>;
using TopicHandle = Owned<rd_kafka_topic_t, rd_kafka_topic_destroy>;
using PartitionList = Owned<rd_kafka_topic_partition_list_t, rd_kafka_topic_partition_list_destroy>;

// Frees the error, and throws if there was one.
void Require(rd_kafka_error_t* error, std::string_view action);

// Returns once every partition has a leader. `replicas` of -1 takes the cluster's default.
void CreateTopics(const std::vector<std::string>& topics, int partitions, int replicas,
                  bool compacted);

// A topic that does not exist counts as deleted.
void DeleteTopics(const std::vector<std::string>& topics);

// How many offsets the topic spans, markers included. Zero if it does not exist.
int64_t TopicSize(const std::string& topic);

// An idempotent producer that compresses with lz4 and partitions as Java's does.
class Writer {
 public:
  explicit Writer(Properties properties);
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;

  // The topic must exist. The result must not outlive the writer.
  TopicHandle Open(const std::string& topic);

  // Blocks while the queue is full. Throws if an earlier record was not delivered.
  void Write(const TopicHandle& topic, std::string_view key, std::string_view value,
             int partition = RD_KAFKA_PARTITION_UA);
  void WriteWithHeaders(const TopicHandle& topic, std::string_view key, std::string_view value,
                        std::initializer_list<std::pair<const char*, std::string_view>> headers);

  // Waits until all records are delivered.
  void Flush();

  rd_kafka_t* handle() const { return client_.get(); }

 private:
  void Enqueue(absl::FunctionRef<rd_kafka_resp_err_t()> attempt);
  void ServeReports(int timeout_ms);

  rd_kafka_resp_err_t failure_ = RD_KAFKA_RESP_ERR_NO_ERROR;
  uint64_t written_ = 0;
  std::vector<rd_kafka_vu_t> fields_;
  Client client_;
};

// Valid during the visit only.
struct Record {
  // Empty if it has none of that name.
  std::string_view Header(const char* name) const;

  int partition;
  int64_t offset;
  std::string_view key;
  std::optional<std::string_view> value;  // Absent in a tombstone.
  const rd_kafka_message_t* message;
};

// Reads the committed records of a topic, from its start.
class Reader {
 public:
  using Visitor = absl::FunctionRef<void(const Record&)>;

  explicit Reader(std::string topic, std::optional<int> only_partition = std::nullopt);
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;

  // Visits some records, waiting a few milliseconds if there are none. Returns how many.
  int Poll(Visitor visit);

  // Visits at least all that is committed now. Throws if nothing arrives for `patience`.
  void ReadToEnd(Visitor visit, Seconds patience);

  // The offset to read next in each partition.
  PartitionList Positions() const;

 private:
  struct Progress {
    bool assigned = false;
    int64_t next = 0;
  };

  void Take(const rd_kafka_message_t& message, Visitor visit);
  void WakeFetchers();

  std::string topic_;
  std::vector<Progress> partitions_;
  int64_t polled_since_wake_ = 0;
  Client client_;
  Owned<rd_kafka_queue_t, rd_kafka_queue_destroy> queue_;
};

}  // namespace load
