#include "kafka/producing.h"

#include <algorithm>
#include <array>
#include <utility>

namespace piste::kafka {
namespace {

static_assert(engine::Write::kByKey == RD_KAFKA_PARTITION_UA);

constexpr size_t kUsualBatchBytes = 1'000'000;

// Few enough to stay in the CPU's cache, unless that would leave each partition tiny batches.
int32_t QueuedRecords(int32_t partitions) { return std::clamp(partitions, 64, 256) * 250; }

using HeaderList = Owned<rd_kafka_headers_t, rd_kafka_headers_destroy>;

void Add(std::string_view name, std::string_view value, HeaderList& headers) {
  constexpr size_t kUsualCount = 8;
  if (headers == nullptr) headers.reset(rd_kafka_headers_new(kUsualCount));
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size is given too.
  rd_kafka_header_add(headers.get(), name.data(), std::ssize(name), value.data(),
                      std::ssize(value));
}

// `headers` stand for the record's own.
rd_kafka_resp_err_t EnqueueWith(HeaderList headers, const Client& client, rd_kafka_topic_t* topic,
                                const engine::Outgoing& record, void* tag) {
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

Client::Role ProducerRole(const engine::Topics& topics, Pace pace,
                          const std::string& transactional_id) {
  size_t least = kUsualBatchBytes;
  size_t most = least;
  int32_t partitions = 0;
  for (const auto& [name, facts] : topics) {
    least = std::min(least, facts.max_record_bytes);
    most = std::max(most, facts.max_record_bytes);
    partitions = std::max(partitions, facts.partitions);
  }
  const bool in_rounds = pace == Pace::kInRounds;
  // In rounds, Ration keeps each topic's batches within its own limit.
  const size_t batch_bytes = in_rounds ? kUsualBatchBytes : std::max<size_t>(least, 1);
  Client::Role role{
      .type = RD_KAFKA_PRODUCER,
      .defaults = {{"compression.type", "lz4"},
                   {"linger.ms", "2"},
                   {"retry.backoff.ms", "20"},
                   {"batch.size", std::to_string(batch_bytes)},
                   {"message.max.bytes",
                    std::to_string(std::min<size_t>(most + 1024, 1'000'000'000))},
                   {"queue.buffering.max.messages", std::to_string(QueuedRecords(partitions))},
                   {"queue.buffering.max.kbytes",
                    std::to_string(std::max<size_t>(16 << 10, most >> 9))}},
      .fixed = {{"enable.idempotence", "true"}}};
  if (in_rounds) {
    // While a record that has outwaited the linger stands behind a request in flight, librdkafka's
    // thread spins.
    role.defaults["linger.ms"] = "100";
    role.defaults["batch.num.messages"] = role.defaults["queue.buffering.max.messages"];
  }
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
  if (record.timestamp_ms || !record.headers.empty()) {
    HeaderList headers;
    for (const Header& header : record.headers)
      Add(header.name, header.value ? *header.value : std::string_view(), headers);
    return EnqueueWith(std::move(headers), client, topic, record, tag);
  }
  const int result = rd_kafka_produce(topic, record.partition, RD_KAFKA_MSG_F_COPY,
                                      const_cast<char*>(record.value.data()), record.value.size(),
                                      record.key.data(), record.key.size(), tag);
  return result == 0 ? RD_KAFKA_RESP_ERR_NO_ERROR : rd_kafka_last_error();
}

rd_kafka_resp_err_t EnqueuePacked(const Client& client, rd_kafka_topic_t* topic, int32_t partition,
                                  const engine::Record& record, void* tag) {
  HeaderList headers;
  for (std::string_view packed = record.packed_headers; !packed.empty();) {
    const auto [name, value] = state::TakeHeader(packed);
    Add(name, value, headers);
  }
  engine::Outgoing outgoing{.key = record.key, .value = record.value, .partition = partition};
  if (record.timestamp_ms > 0) outgoing.timestamp_ms = record.timestamp_ms;
  return EnqueueWith(std::move(headers), client, topic, outgoing, tag);
}

}  // namespace piste::kafka
