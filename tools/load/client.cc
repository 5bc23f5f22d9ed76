#include "load/client.h"

#include <array>
#include <cstdlib>
#include <exception>
#include <span>
#include <stdexcept>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"

namespace load {
namespace {

using namespace std::chrono_literals;

using Config = Owned<rd_kafka_conf_t, rd_kafka_conf_destroy>;
using Event = Owned<rd_kafka_event_t, rd_kafka_event_destroy>;
using Metadata = Owned<const rd_kafka_metadata_t, rd_kafka_metadata_destroy>;
using Queue = Owned<rd_kafka_queue_t, rd_kafka_queue_destroy>;
using ErrorText = std::array<char, 512>;

constexpr int kRequestTimeoutMs = 30'000;
constexpr int kReadAheadRecords = 200'000;

[[noreturn]] void Fail(std::string_view action, std::string_view cause) {
  throw std::runtime_error("cannot " + std::string(action) + ": " + std::string(cause));
}

// From 2.2, the pause after a full read-ahead queue is a setting. Before, it is up to a second.
bool FetchBackoffIsSettable() { return rd_kafka_version() >= 0x02020000; }

Config MakeConfig(Properties properties) {
  const char* brokers = std::getenv("KAFKA_BROKERS");
  if (brokers == nullptr || *brokers == '\0') Fail("find Kafka", "KAFKA_BROKERS is not set");
  properties.insert({{"bootstrap.servers", brokers},
                     {"socket.nagle.disable", "true"},
                     {"allow.auto.create.topics", "false"},
                     {"log_level", "3"}});
  Config config(rd_kafka_conf_new());
  ErrorText error{};
  for (const auto& [name, value] : properties) {
    if (rd_kafka_conf_set(config.get(), name.c_str(), value.c_str(), error.data(), error.size()) !=
        RD_KAFKA_CONF_OK) {
      Fail("set " + name, error.data());
    }
  }
  return config;
}

Client Connect(rd_kafka_type_t type, Config config) {
  ErrorText error{};
  rd_kafka_conf_t* settings = config.release();  // rd_kafka_new takes it, but only on success.
  Client client(rd_kafka_new(type, settings, error.data(), error.size()));
  if (!client) {
    config.reset(settings);
    Fail("make a Kafka client", error.data());
  }
  return client;
}

TopicHandle OpenTopic(rd_kafka_t* client, const std::string& name) {
  TopicHandle topic(rd_kafka_topic_new(client, name.c_str(), nullptr));
  if (!topic) Fail("open " + name, rd_kafka_err2str(rd_kafka_last_error()));
  return topic;
}

// Runs a request until it succeeds, since a new topic or leader takes a moment to be known.
void Retry(const std::string& action, Seconds patience,
           absl::FunctionRef<rd_kafka_resp_err_t()> request) {
  const auto deadline = Clock::now() + patience;
  while (const rd_kafka_resp_err_t error = request()) {
    if (Clock::now() > deadline) Fail(action, rd_kafka_err2str(error));
    std::this_thread::sleep_for(20ms);
  }
}

int CountPartitions(rd_kafka_t* client, const std::string& name) {
  const TopicHandle topic = OpenTopic(client, name);
  int count = 0;
  Retry("find topic " + name, 10s, [&] {
    const rd_kafka_metadata_t* answer = nullptr;
    if (const auto error = rd_kafka_metadata(client, 0, topic.get(), &answer, 5000)) return error;
    const Metadata metadata(answer);
    if (metadata->topic_cnt != 1) return RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC;
    count = metadata->topics[0].partition_cnt;
    return metadata->topics[0].err;
  });
  return count;
}

struct Extent {
  int64_t start = 0;
  int64_t end = 0;  // The last stable offset.
};

Extent QueryExtent(rd_kafka_t* client, const std::string& topic, int partition) {
  Extent extent;
  Retry(absl::StrCat("reach partition ", partition, " of ", topic), 30s, [&] {
    return rd_kafka_query_watermark_offsets(client, topic.c_str(), partition, &extent.start,
                                            &extent.end, 5000);
  });
  return extent;
}

Event AwaitAnswer(const Queue& queue, const std::string& action) {
  Event answer(rd_kafka_queue_poll(queue.get(), kRequestTimeoutMs));
  if (!answer) Fail(action, "Kafka did not answer");
  if (rd_kafka_event_error(answer.get())) Fail(action, rd_kafka_event_error_string(answer.get()));
  return answer;
}

void CreateTopic(rd_kafka_t* client, const std::string& name, int partitions, int replicas,
                 bool compacted) {
  const std::string action = "create " + name;
  ErrorText error{};
  const Owned<rd_kafka_NewTopic_t, rd_kafka_NewTopic_destroy> topic(
      rd_kafka_NewTopic_new(name.c_str(), partitions, replicas, error.data(), error.size()));
  if (!topic) Fail(action, error.data());
  if (compacted) rd_kafka_NewTopic_set_config(topic.get(), "cleanup.policy", "compact");

  const Queue queue(rd_kafka_queue_new(client));
  rd_kafka_NewTopic_t* request = topic.get();
  rd_kafka_CreateTopics(client, &request, 1, nullptr, queue.get());
  const Event answer = AwaitAnswer(queue, action);
  size_t count = 0;
  const rd_kafka_topic_result_t* result = *rd_kafka_CreateTopics_result_topics(
      rd_kafka_event_CreateTopics_result(answer.get()), &count);
  if (rd_kafka_topic_result_error(result)) Fail(action, rd_kafka_topic_result_error_string(result));
}

void DeleteTopic(rd_kafka_t* client, const std::string& name) {
  const std::string action = "delete " + name;
  const Owned<rd_kafka_DeleteTopic_t, rd_kafka_DeleteTopic_destroy> topic(
      rd_kafka_DeleteTopic_new(name.c_str()));
  const Queue queue(rd_kafka_queue_new(client));
  rd_kafka_DeleteTopic_t* request = topic.get();
  rd_kafka_DeleteTopics(client, &request, 1, nullptr, queue.get());
  const Event answer = AwaitAnswer(queue, action);
  size_t count = 0;
  const rd_kafka_resp_err_t error =
      rd_kafka_topic_result_error(*rd_kafka_DeleteTopics_result_topics(
          rd_kafka_event_DeleteTopics_result(answer.get()), &count));
  if (error && error != RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) {
    Fail(action, rd_kafka_err2str(error));
  }
}

}  // namespace

void Require(rd_kafka_error_t* error, std::string_view action) {
  const Owned<rd_kafka_error_t, rd_kafka_error_destroy> owned(error);
  if (owned) Fail(action, rd_kafka_error_string(owned.get()));
}

void CreateTopics(const std::vector<std::string>& topics, int partitions, int replicas,
                  bool compacted) {
  const Client client = Connect(RD_KAFKA_PRODUCER, MakeConfig({}));
  for (const std::string& topic : topics) {
    CreateTopic(client.get(), topic, partitions, replicas, compacted);
  }
  for (const std::string& topic : topics) {
    const int count = CountPartitions(client.get(), topic);
    for (int partition = 0; partition < count; ++partition) {
      QueryExtent(client.get(), topic, partition);
    }
  }
}

void DeleteTopics(const std::vector<std::string>& topics) {
  const Client client = Connect(RD_KAFKA_PRODUCER, MakeConfig({}));
  for (const std::string& topic : topics) DeleteTopic(client.get(), topic);
}

int64_t TopicSize(const std::string& topic) {
  const Client client = Connect(RD_KAFKA_PRODUCER, MakeConfig({}));
  const rd_kafka_metadata_t* answer = nullptr;
  if (const auto error = rd_kafka_metadata(client.get(), 1, nullptr, &answer, kRequestTimeoutMs)) {
    Fail("list topics", rd_kafka_err2str(error));
  }
  const Metadata metadata(answer);
  int64_t size = 0;
  for (const auto& listed : std::span(metadata->topics, metadata->topic_cnt)) {
    if (listed.topic != topic) continue;
    for (int partition = 0; partition < listed.partition_cnt; ++partition) {
      const Extent extent = QueryExtent(client.get(), topic, partition);
      size += extent.end - extent.start;
    }
  }
  return size;
}

Writer::Writer(Properties properties) {
  properties.insert({{"enable.idempotence", "true"},
                     {"compression.type", "lz4"},
                     {"partitioner", "murmur2_random"},
                     {"message.timeout.ms", "60000"}});
  Config config = MakeConfig(std::move(properties));
  rd_kafka_conf_set_opaque(config.get(), &failure_);
  rd_kafka_conf_set_dr_msg_cb(config.get(),
                              [](rd_kafka_t*, const rd_kafka_message_t* message, void* failure) {
                                if (message->err)
                                  *static_cast<rd_kafka_resp_err_t*>(failure) = message->err;
                              });
  client_ = Connect(RD_KAFKA_PRODUCER, std::move(config));
}

TopicHandle Writer::Open(const std::string& topic) {
  TopicHandle handle = OpenTopic(client_.get(), topic);
  CountPartitions(client_.get(), topic);
  return handle;
}

void Writer::Write(const TopicHandle& topic, std::string_view key, std::string_view value,
                   int partition) {
  Enqueue([&] {
    const int result = rd_kafka_produce(topic.get(), partition, RD_KAFKA_MSG_F_COPY,
                                        const_cast<char*>(value.data()), value.size(), key.data(),
                                        key.size(), nullptr);
    return result == 0 ? RD_KAFKA_RESP_ERR_NO_ERROR : rd_kafka_last_error();
  });
}

void Writer::WriteWithHeader(const TopicHandle& topic, std::string_view key, std::string_view value,
                             const char* name, const char* text) {
  const auto fields = std::to_array<rd_kafka_vu_t>({
      {RD_KAFKA_VTYPE_RKT, {.rkt = topic.get()}},
      {RD_KAFKA_VTYPE_MSGFLAGS, {.i = RD_KAFKA_MSG_F_COPY}},
      {RD_KAFKA_VTYPE_KEY, {.mem = {const_cast<char*>(key.data()), key.size()}}},
      {RD_KAFKA_VTYPE_VALUE, {.mem = {const_cast<char*>(value.data()), value.size()}}},
      {RD_KAFKA_VTYPE_HEADER, {.header = {name, text, -1}}},
  });
  Enqueue([&] {
    const Owned<rd_kafka_error_t, rd_kafka_error_destroy> error(
        rd_kafka_produceva(client_.get(), fields.data(), fields.size()));
    return rd_kafka_error_code(error.get());
  });
}

void Writer::Enqueue(absl::FunctionRef<rd_kafka_resp_err_t()> attempt) {
  while (const rd_kafka_resp_err_t error = attempt()) {
    if (error != RD_KAFKA_RESP_ERR__QUEUE_FULL) Fail("send a record", rd_kafka_err2str(error));
    ServeReports(10);
  }
  if (++written_ % 1024 == 0) ServeReports(0);
}

void Writer::Flush() {
  // Each record's own timeout bounds this wait.
  rd_kafka_flush(client_.get(), -1);
  ServeReports(0);
}

void Writer::ServeReports(int timeout_ms) {
  rd_kafka_poll(client_.get(), timeout_ms);
  if (failure_) Fail("deliver a record", rd_kafka_err2str(failure_));
}

Reader::Reader(std::string topic, std::optional<int> only_partition) : topic_(std::move(topic)) {
  Properties properties = {{"group.id", "payments-reader"},  // Required, but never joined.
                           {"enable.auto.commit", "false"},
                           {"enable.auto.offset.store", "false"},
                           {"enable.partition.eof", "true"},
                           {"auto.offset.reset", "error"},
                           {"isolation.level", "read_committed"},
                           {"fetch.wait.max.ms", "20"},
                           {"fetch.error.backoff.ms", "20"},
                           {"queued.min.messages", absl::StrCat(kReadAheadRecords)},
                           {"queued.max.messages.kbytes", "1048576"}};
  if (FetchBackoffIsSettable()) properties["fetch.queue.backoff.ms"] = "10";
  client_ = Connect(RD_KAFKA_CONSUMER, MakeConfig(std::move(properties)));
  rd_kafka_poll_set_consumer(client_.get());
  queue_.reset(rd_kafka_queue_get_consumer(client_.get()));

  const int count = CountPartitions(client_.get(), topic_);
  if (only_partition && (*only_partition < 0 || *only_partition >= count)) {
    Fail("read " + topic_, absl::StrCat("it has no partition ", *only_partition));
  }
  partitions_.resize(count);
  for (int partition = 0; partition < count; ++partition) {
    if (only_partition.value_or(partition) != partition) continue;
    partitions_[partition] = {true, QueryExtent(client_.get(), topic_, partition).start};
  }
  Require(rd_kafka_incremental_assign(client_.get(), Positions().get()), "read " + topic_);
}

PartitionList Reader::Positions() const {
  PartitionList list(rd_kafka_topic_partition_list_new(0));
  for (int partition = 0; partition < std::ssize(partitions_); ++partition) {
    if (!partitions_[partition].assigned) continue;
    rd_kafka_topic_partition_list_add(list.get(), topic_.c_str(), partition)->offset =
        partitions_[partition].next;
  }
  return list;
}

int Reader::Poll(Visitor visit) {
  struct Call {
    Reader& reader;
    Visitor visit;
    int records = 0;
    std::exception_ptr failure = nullptr;  // An exception must not cross librdkafka's frames.
  } call{*this, visit};

  const auto take = [](rd_kafka_message_t* message, void* opaque) {
    Call& call = *static_cast<Call*>(opaque);
    if (call.failure) return;
    try {
      call.reader.Take(*message, call.visit);
      if (!message->err) ++call.records;
    } catch (...) {
      call.failure = std::current_exception();
    }
  };
  rd_kafka_consume_callback_queue(queue_.get(), 5, take, &call);
  if (call.failure) std::rethrow_exception(call.failure);

  polled_since_wake_ += call.records;
  if (call.records == 0 && polled_since_wake_ >= kReadAheadRecords) WakeFetchers();
  return call.records;
}

void Reader::Take(const rd_kafka_message_t& message, Visitor visit) {
  switch (message.err) {
    case RD_KAFKA_RESP_ERR_NO_ERROR:
      break;
    case RD_KAFKA_RESP_ERR__PARTITION_EOF:
      // Transaction markers take up offsets, so the last record alone may not reach the end.
      partitions_.at(message.partition).next = message.offset;
      return;
    case RD_KAFKA_RESP_ERR__TRANSPORT:
    case RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN:
      return;  // librdkafka reconnects.
    default:
      Fail("read " + topic_, rd_kafka_message_errstr(&message));
  }
  partitions_.at(message.partition).next = message.offset + 1;
  Record record{message.partition, message.offset,
                std::string_view(static_cast<const char*>(message.key), message.key_len),
                std::nullopt};
  if (message.payload != nullptr) {
    record.value.emplace(static_cast<const char*>(message.payload), message.len);
  }
  visit(record);
}

// Any request to a broker ends the pause that follows a full read-ahead queue.
void Reader::WakeFetchers() {
  polled_since_wake_ = 0;
  if (FetchBackoffIsSettable()) return;
  for (int partition = 0; partition < std::ssize(partitions_); ++partition) {
    Extent unused;
    rd_kafka_query_watermark_offsets(client_.get(), topic_.c_str(), partition, &unused.start,
                                     &unused.end, 100);
  }
}

void Reader::ReadToEnd(Visitor visit, Seconds patience) {
  std::map<int, int64_t> ends;
  for (int partition = 0; partition < std::ssize(partitions_); ++partition) {
    if (!partitions_[partition].assigned) continue;
    ends[partition] = QueryExtent(client_.get(), topic_, partition).end;
  }
  auto last_record = Clock::now();
  for (const auto& [partition, end] : ends) {
    while (partitions_[partition].next < end) {
      if (Poll(visit) > 0) last_record = Clock::now();
      if (Clock::now() - last_record > patience) Fail("read " + topic_, "timed out");
    }
  }
}

}  // namespace load
