#include "support/kafka_client.h"

#include <absl/cleanup/cleanup.h>
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <array>
#include <functional>
#include <span>

#include "support/await.h"
#include "support/cluster.h"

namespace piste::real {
namespace {

using kafka::Owned;

constexpr int kTimeoutMs = 20'000;

void Check(rd_kafka_resp_err_t code) {
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR)
    throw std::runtime_error(fmt::format("Kafka at {}: {}", Brokers(), rd_kafka_err2str(code)));
}

void Check(rd_kafka_error_t* error) { Check(rd_kafka_error_code(kafka::Error(error).get())); }

KafkaClient::Handle Open(rd_kafka_type_t type, KafkaClient::Properties properties) {
  properties.insert({{"bootstrap.servers", Brokers()},
                     {"log_level", "0"},
                     {"socket.nagle.disable", "true"},
                     {"reconnect.backoff.ms", "20"},
                     {"retry.backoff.ms", "20"},
                     {"topic.metadata.refresh.fast.interval.ms", "20"},
                     {"message.max.bytes", "1000000"}});
  rd_kafka_conf_t* conf = rd_kafka_conf_new();
  std::array<char, 512> error{};
  for (const auto& [name, value] : properties) {
    if (rd_kafka_conf_set(conf, name.c_str(), value.c_str(), error.data(), error.size()) != 0)
      throw std::runtime_error(error.data());
  }
  rd_kafka_conf_set_dr_msg_cb(conf, [](rd_kafka_t*, const rd_kafka_message_t* message, void*) {
    EXPECT_EQ(message->err, 0) << rd_kafka_err2str(message->err);
  });
  KafkaClient::Handle handle(rd_kafka_new(type, conf, error.data(), error.size()));
  if (handle == nullptr) throw std::runtime_error(error.data());
  return handle;
}

kafka::Event Ask(rd_kafka_t* client, const std::function<void(rd_kafka_queue_t*)>& send) {
  const kafka::Queue queue(rd_kafka_queue_new(client));
  send(queue.get());
  kafka::Event event(rd_kafka_queue_poll(queue.get(), kTimeoutMs));
  Check(event != nullptr ? rd_kafka_event_error(event.get()) : RD_KAFKA_RESP_ERR__TIMED_OUT);
  return event;
}

// Asking also spares the handle's first use a long wait.
int LearnPartitions(rd_kafka_t* client, rd_kafka_topic_t* topic) {
  const rd_kafka_metadata_t* answer = nullptr;
  Check(rd_kafka_metadata(client, 0, topic, &answer, kTimeoutMs));
  return kafka::Metadata(answer)->topics[0].partition_cnt;
}

kafka::PartitionList ListOf(const std::string& topic, int32_t partition, int64_t offset) {
  kafka::PartitionList list = kafka::NewPartitionList();
  rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), partition)->offset = offset;
  return list;
}

std::optional<std::string> Bytes(const void* data, size_t size) {
  if (data == nullptr) return std::nullopt;
  return std::string(static_cast<const char*>(data), size);
}

rd_kafka_vu_t Field(rd_kafka_vtype_t type, const std::optional<std::string>& bytes) {
  return {type,
          {.mem = {bytes ? const_cast<char*>(bytes->data()) : nullptr, bytes ? bytes->size() : 0}}};
}

Message Copy(const rd_kafka_message_t& record) {
  Message message{Bytes(record.key, record.key_len), Bytes(record.payload, record.len),
                  record.partition, rd_kafka_message_timestamp(&record, nullptr)};
  rd_kafka_headers_t* headers = nullptr;
  if (rd_kafka_message_headers(&record, &headers) != 0) return message;
  const char* name = nullptr;
  const void* value = nullptr;
  size_t size = 0;
  for (size_t i = 0; rd_kafka_header_get_all(headers, i, &name, &value, &size) == 0; ++i)
    message.headers.push_back({name, Bytes(value, size)});
  return message;
}

}  // namespace

void PrintTo(const Message& message, std::ostream* out) {
  using ::testing::PrintToString;
  *out << PrintToString(message.key) << " = " << PrintToString(message.value).substr(0, 100)
       << " in " << message.partition << " at " << message.timestamp_ms;
  for (const Header& header : message.headers)
    *out << ", " << header.name << ": " << PrintToString(header.value);
}

KafkaClient::KafkaClient()
    : producer_(Open(RD_KAFKA_PRODUCER, {{"enable.idempotence", "true"},
                                         {"allow.auto.create.topics", "false"},
                                         {"queue.buffering.max.messages", "1000000"},
                                         {"isolation.level", "read_uncommitted"}})) {}

KafkaClient::KafkaClient(const std::string& transactional_id)
    : producer_(Open(RD_KAFKA_PRODUCER, {{"transactional.id", transactional_id}})) {
  Check(rd_kafka_init_transactions(producer_.get(), kTimeoutMs));
  Check(rd_kafka_begin_transaction(producer_.get()));
}

void KafkaClient::EndTransaction(bool commit) {
  Check((commit ? rd_kafka_commit_transaction : rd_kafka_abort_transaction)(producer_.get(),
                                                                            kTimeoutMs));
}

void KafkaClient::CreateTopic(const std::string& topic, int partitions,
                              const Properties& settings) {
  const Owned<rd_kafka_NewTopic_t, rd_kafka_NewTopic_destroy> request(
      rd_kafka_NewTopic_new(topic.c_str(), partitions, -1, nullptr, 0));
  for (const auto& [name, value] : settings)
    rd_kafka_NewTopic_set_config(request.get(), name.c_str(), value.c_str());
  Await("Kafka to create " + topic, [&] {
    const kafka::Event event = Ask(producer_.get(), [&](rd_kafka_queue_t* queue) {
      rd_kafka_NewTopic_t* one = request.get();
      rd_kafka_CreateTopics(producer_.get(), &one, 1, nullptr, queue);
    });
    size_t count = 0;
    const rd_kafka_resp_err_t code =
        rd_kafka_topic_result_error(*rd_kafka_CreateTopics_result_topics(event.get(), &count));
    // A former topic of this name may still be on its way out.
    if (code == RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS) return false;
    Check(code);
    return true;
  });
  Await("the partitions of " + topic, [&] { return CountPartitions(topic) == partitions; });
  for (int32_t partition = 0; partition < partitions; ++partition) End(topic, partition);
}

void KafkaClient::DeleteTopic(const std::string& topic) {
  const Owned<rd_kafka_DeleteTopic_t, rd_kafka_DeleteTopic_destroy> request(
      rd_kafka_DeleteTopic_new(topic.c_str()));
  Ask(producer_.get(), [&](rd_kafka_queue_t* queue) {
    rd_kafka_DeleteTopic_t* one = request.get();
    rd_kafka_DeleteTopics(producer_.get(), &one, 1, nullptr, queue);
  });
  Await("Kafka to delete " + topic, [&] { return CountPartitions(topic) == 0; });
  // Its sequence numbers would mean nothing to a new topic of that name.
  *this = KafkaClient();
}

void KafkaClient::DeleteRecordsBefore(const std::string& topic, int32_t partition, int64_t offset) {
  const Owned<rd_kafka_DeleteRecords_t, rd_kafka_DeleteRecords_destroy> request(
      rd_kafka_DeleteRecords_new(ListOf(topic, partition, offset).get()));
  const kafka::Event event = Ask(producer_.get(), [&](rd_kafka_queue_t* queue) {
    rd_kafka_DeleteRecords_t* one = request.get();
    rd_kafka_DeleteRecords(producer_.get(), &one, 1, nullptr, queue);
  });
  Check(rd_kafka_DeleteRecords_result_offsets(event.get())->elems[0].err);
}

int KafkaClient::CountPartitions(const std::string& topic) {
  const kafka::TopicHandle handle(rd_kafka_topic_new(producer_.get(), topic.c_str(), nullptr));
  return LearnPartitions(producer_.get(), handle.get());
}

KafkaClient::Properties KafkaClient::Settings(const std::string& topic) {
  const Owned<rd_kafka_ConfigResource_t, rd_kafka_ConfigResource_destroy> request(
      rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic.c_str()));
  const kafka::Event event = Ask(producer_.get(), [&](rd_kafka_queue_t* queue) {
    rd_kafka_ConfigResource_t* one = request.get();
    rd_kafka_DescribeConfigs(producer_.get(), &one, 1, nullptr, queue);
  });
  size_t count = 0;
  const auto* resource = *rd_kafka_DescribeConfigs_result_resources(event.get(), &count);
  const auto** entries = rd_kafka_ConfigResource_configs(resource, &count);
  Properties settings;
  for (const rd_kafka_ConfigEntry_t* entry : std::span(entries, count)) {
    if (const char* value = rd_kafka_ConfigEntry_value(entry))
      settings[rd_kafka_ConfigEntry_name(entry)] = value;
  }
  return settings;
}

int64_t KafkaClient::End(const std::string& topic, int32_t partition) {
  int64_t begin = 0;
  int64_t end = 0;
  Await("the end of " + topic, [&] {
    return rd_kafka_query_watermark_offsets(producer_.get(), topic.c_str(), partition, &begin, &end,
                                            kTimeoutMs) == RD_KAFKA_RESP_ERR_NO_ERROR;
  });
  return end;
}

int64_t KafkaClient::GroupOffset(const std::string& group, const std::string& topic,
                                 int32_t partition) {
  const Owned<rd_kafka_ListConsumerGroupOffsets_t, rd_kafka_ListConsumerGroupOffsets_destroy>
      request(
          rd_kafka_ListConsumerGroupOffsets_new(group.c_str(), ListOf(topic, partition, 0).get()));
  const kafka::Event event = Ask(producer_.get(), [&](rd_kafka_queue_t* queue) {
    rd_kafka_ListConsumerGroupOffsets_t* one = request.get();
    rd_kafka_ListConsumerGroupOffsets(producer_.get(), &one, 1, nullptr, queue);
  });
  size_t count = 0;
  const auto* offsets = rd_kafka_group_result_partitions(
      *rd_kafka_ListConsumerGroupOffsets_result_groups(event.get(), &count));
  return offsets != nullptr && offsets->cnt == 1 ? offsets->elems[0].offset : -1;
}

void KafkaClient::Send(const std::string& topic, const std::vector<Message>& messages) {
  const kafka::TopicHandle handle(rd_kafka_topic_new(producer_.get(), topic.c_str(), nullptr));
  LearnPartitions(producer_.get(), handle.get());
  for (const Message& message : messages) {
    std::vector<rd_kafka_vu_t> fields{{RD_KAFKA_VTYPE_RKT, {.rkt = handle.get()}},
                                      {RD_KAFKA_VTYPE_PARTITION, {.i32 = message.partition}},
                                      {RD_KAFKA_VTYPE_MSGFLAGS, {.i = RD_KAFKA_MSG_F_COPY}},
                                      {RD_KAFKA_VTYPE_TIMESTAMP, {.i64 = message.timestamp_ms}},
                                      Field(RD_KAFKA_VTYPE_KEY, message.key),
                                      Field(RD_KAFKA_VTYPE_VALUE, message.value)};
    for (const auto& [name, value] : message.headers) {
      fields.push_back({RD_KAFKA_VTYPE_HEADER,
                        {.header = {name.c_str(), value ? value->data() : nullptr,
                                    value ? std::ssize(*value) : 0}}});
    }
    Check(rd_kafka_produceva(producer_.get(), fields.data(), fields.size()));
  }
  Check(rd_kafka_flush(producer_.get(), kTimeoutMs));
}

std::vector<Message> KafkaClient::Read(const std::string& topic, size_t at_least) {
  const Handle consumer = Open(RD_KAFKA_CONSUMER, {{"isolation.level", "read_committed"},
                                                   {"enable.partition.eof", "true"},
                                                   {"enable.auto.commit", "false"},
                                                   {"enable.auto.offset.store", "false"},
                                                   {"queued.min.messages", "1000000"},
                                                   {"fetch.wait.max.ms", "10"}});
  const kafka::TopicHandle handle(rd_kafka_topic_new(consumer.get(), topic.c_str(), nullptr));
  const kafka::Queue queue(rd_kafka_queue_new(consumer.get()));
  std::vector<int64_t> reached(LearnPartitions(consumer.get(), handle.get()));
  const auto partitions = static_cast<int32_t>(reached.size());
  for (int32_t partition = 0; partition < partitions; ++partition)
    rd_kafka_consume_start_queue(handle.get(), partition, 0, queue.get());
  const absl::Cleanup stop = [&] {
    for (int32_t partition = 0; partition < partitions; ++partition)
      rd_kafka_consume_stop(handle.get(), partition);
  };

  std::vector<Message> messages;
  const auto read_until = [&](const std::string& what, const std::function<bool()>& condition) {
    Await(what, [&] {
      while (const Owned<rd_kafka_message_t, rd_kafka_message_destroy> record{
          rd_kafka_consume_queue(queue.get(), 0)}) {
        if (record->err == RD_KAFKA_RESP_ERR_NO_ERROR) messages.push_back(Copy(*record));
        if (record->err == RD_KAFKA_RESP_ERR__PARTITION_EOF)
          reached[record->partition] = record->offset;
      }
      return condition();
    });
  };
  read_until(fmt::format("{} records in {}", at_least, topic),
             [&] { return messages.size() >= at_least; });
  for (int32_t partition = 0; partition < partitions; ++partition) {
    const int64_t end = End(topic, partition);
    read_until("the transactions to end in " + topic, [&] { return reached[partition] >= end; });
  }
  return messages;
}

}  // namespace piste::real
