#include <span>

#include "load/connection.h"

namespace load {
namespace {

using Event = Owned<rd_kafka_event_t, rd_kafka_event_destroy>;
using Queue = Owned<rd_kafka_queue_t, rd_kafka_queue_destroy>;

constexpr int kRequestTimeoutMs = 30'000;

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

}  // namespace load
