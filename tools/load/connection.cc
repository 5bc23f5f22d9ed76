#include "load/connection.h"

#include <cstdlib>
#include <stdexcept>
#include <thread>

#include "absl/strings/str_cat.h"

namespace load {
namespace {

using namespace std::chrono_literals;

// Runs a request until it succeeds, since a new topic or leader takes a moment to be known.
void Retry(const std::string& action, Seconds patience,
           absl::FunctionRef<rd_kafka_resp_err_t()> request) {
  const auto deadline = Clock::now() + patience;
  while (const rd_kafka_resp_err_t error = request()) {
    if (Clock::now() > deadline) Fail(action, rd_kafka_err2str(error));
    std::this_thread::sleep_for(20ms);
  }
}

}  // namespace

void Require(rd_kafka_error_t* error, std::string_view action) {
  const Owned<rd_kafka_error_t, rd_kafka_error_destroy> owned(error);
  if (owned) Fail(action, rd_kafka_error_string(owned.get()));
}

void Fail(std::string_view action, std::string_view cause) {
  throw std::runtime_error("cannot " + std::string(action) + ": " + std::string(cause));
}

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

Extent QueryExtent(rd_kafka_t* client, const std::string& topic, int partition) {
  Extent extent;
  Retry(absl::StrCat("reach partition ", partition, " of ", topic), 30s, [&] {
    return rd_kafka_query_watermark_offsets(client, topic.c_str(), partition, &extent.start,
                                            &extent.end, 5000);
  });
  return extent;
}

}  // namespace load
