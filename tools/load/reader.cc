#include <exception>
#include <utility>

#include "absl/strings/str_cat.h"
#include "load/connection.h"

namespace load {
namespace {

constexpr int kReadAheadRecords = 200'000;

// From 2.2, the pause after a full read-ahead queue is a setting. Before, it is up to a second.
bool FetchBackoffIsSettable() { return rd_kafka_version() >= 0x02020000; }

}  // namespace

std::string_view Record::Header(const char* name) const {
  rd_kafka_headers_t* headers = nullptr;
  const void* text = nullptr;
  size_t size = 0;
  if (rd_kafka_message_headers(message, &headers) ||
      rd_kafka_header_get_last(headers, name, &text, &size))
    return {};
  return {static_cast<const char*>(text), size};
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
                std::nullopt, &message};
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
