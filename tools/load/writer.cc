#include <utility>

#include "load/connection.h"

namespace load {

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

void Writer::WriteWithHeaders(
    const TopicHandle& topic, std::string_view key, std::string_view value,
    std::initializer_list<std::pair<const char*, std::string_view>> headers) {
  fields_ = {
      {RD_KAFKA_VTYPE_RKT, {.rkt = topic.get()}},
      {RD_KAFKA_VTYPE_MSGFLAGS, {.i = RD_KAFKA_MSG_F_COPY}},
      {RD_KAFKA_VTYPE_KEY, {.mem = {const_cast<char*>(key.data()), key.size()}}},
      {RD_KAFKA_VTYPE_VALUE, {.mem = {const_cast<char*>(value.data()), value.size()}}},
  };
  for (const auto& [name, text] : headers) {
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size is given too.
    fields_.push_back({RD_KAFKA_VTYPE_HEADER, {.header = {name, text.data(), std::ssize(text)}}});
  }
  Enqueue([&] {
    const Owned<rd_kafka_error_t, rd_kafka_error_destroy> error(
        rd_kafka_produceva(client_.get(), fields_.data(), fields_.size()));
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

}  // namespace load
