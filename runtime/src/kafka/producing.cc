#include "kafka/producing.h"

#include <algorithm>
#include <array>

namespace piste::kafka {
namespace {

static_assert(engine::Write::kByKey == RD_KAFKA_PARTITION_UA);

// Few enough to stay in the CPU's cache, unless that would leave each partition tiny batches.
int32_t QueuedRecords(int32_t partitions) { return std::clamp(partitions, 64, 256) * 250; }

rd_kafka_resp_err_t EnqueueWithOptions(const Client& client, rd_kafka_topic_t* topic,
                                       const engine::Outgoing& record, void* tag) {
  Owned<rd_kafka_headers_t, rd_kafka_headers_destroy> headers;
  if (!record.headers.empty()) headers.reset(rd_kafka_headers_new(record.headers.size()));
  for (const Header& header : record.headers) {
    rd_kafka_header_add(headers.get(), header.name.data(), std::ssize(header.name),
                        header.value ? header.value->data() : nullptr,
                        header.value ? std::ssize(*header.value) : 0);
  }
  const auto fields = std::to_array<rd_kafka_vu_t>({
      {RD_KAFKA_VTYPE_RKT, {.rkt = topic}},
      {RD_KAFKA_VTYPE_PARTITION, {.i32 = record.partition}},
      {RD_KAFKA_VTYPE_MSGFLAGS, {.i = RD_KAFKA_MSG_F_COPY}},
      {RD_KAFKA_VTYPE_KEY, {.mem = {const_cast<char*>(record.key.data()), record.key.size()}}},
      {RD_KAFKA_VTYPE_VALUE,
       {.mem = {const_cast<char*>(record.value.data()), record.value.size()}}},
      {RD_KAFKA_VTYPE_TIMESTAMP, {.i64 = record.timestamp_ms.value_or(0)}},
      {RD_KAFKA_VTYPE_HEADERS, {.headers = headers.get()}},
      {RD_KAFKA_VTYPE_OPAQUE, {.ptr = tag}},
  });
  if (const Error error{rd_kafka_produceva(client.get(), fields.data(), fields.size())})
    return rd_kafka_error_code(error.get());
  static_cast<void>(headers.release());  // The message owns them now.
  return RD_KAFKA_RESP_ERR_NO_ERROR;
}

}  // namespace

Client::Role ProducerRole(const engine::Topics& topics, const std::string& transactional_id) {
  size_t least = 1'000'000;
  size_t most = least;
  int32_t partitions = 0;
  for (const auto& [name, facts] : topics) {
    least = std::min(least, facts.max_record_bytes);
    most = std::max(most, facts.max_record_bytes);
    partitions = std::max(partitions, facts.partitions);
  }
  Client::Role role{
      .type = RD_KAFKA_PRODUCER,
      .defaults = {{"compression.type", "lz4"},
                   {"linger.ms", "2"},
                   {"retry.backoff.ms", "20"},
                   {"batch.size", std::to_string(std::max<size_t>(least, 1))},
                   {"message.max.bytes",
                    std::to_string(std::min<size_t>(most + 1024, 1'000'000'000))},
                   {"queue.buffering.max.messages", std::to_string(QueuedRecords(partitions))},
                   {"queue.buffering.max.kbytes",
                    std::to_string(std::max<size_t>(16 << 10, most >> 9))}},
      .fixed = {{"enable.idempotence", "true"}}};
  if (transactional_id.empty()) {
    role.defaults["message.timeout.ms"] = "10000";
  } else {
    role.defaults["transaction.timeout.ms"] = "10000";
    role.fixed["transactional.id"] = transactional_id;
  }
  return role;
}

rd_kafka_resp_err_t Enqueue(const Client& client, rd_kafka_topic_t* topic,
                            const engine::Outgoing& record, void* tag) {
  if (record.timestamp_ms || !record.headers.empty())
    return EnqueueWithOptions(client, topic, record, tag);
  const int result = rd_kafka_produce(topic, record.partition, RD_KAFKA_MSG_F_COPY,
                                      const_cast<char*>(record.value.data()), record.value.size(),
                                      record.key.data(), record.key.size(), tag);
  return result == 0 ? RD_KAFKA_RESP_ERR_NO_ERROR : rd_kafka_last_error();
}

}  // namespace piste::kafka
