#include "kafka/consumer_group.h"

#include <utility>

#include "errors.h"

namespace piste::kafka {
namespace {

// The metadata of each offset that piste sets. Kafka's own tool leaves none.
constexpr std::string_view kSignature = "piste";
constexpr int kReadTimeoutMs = 1000;

}  // namespace

absl::Status ConsumerGroup::Connect() {
  if (client_ == nullptr) {
    // The timeout bounds the wait for a coordinator, and with it the destructor.
    auto client = Client::Open(site_, {.type = RD_KAFKA_CONSUMER,
                                       .fixed = {{"group.id", name_},
                                                 {"enable.auto.commit", "false"},
                                                 {"session.timeout.ms", "2000"}}});
    if (!client.ok()) return client.status();
    client_ = *std::move(client);
  }
  client_->Serve();
  return absl::OkStatus();
}

absl::Status ConsumerGroup::SetOffsets(const engine::Offsets& offsets) {
  PISTE_RETURN_IF_ERROR(Connect());
  const PartitionList list = NewPartitionList();
  for (const auto& [place, offset] : offsets) {
    auto* element =
        rd_kafka_topic_partition_list_add(list.get(), place.topic.c_str(), place.partition);
    element->offset = offset;
    element->metadata = rd_kafka_mem_malloc(nullptr, kSignature.size());  // The list frees it.
    element->metadata_size =
        kSignature.copy(static_cast<char*>(element->metadata), kSignature.size());
  }
  return site_.Persist([&] { return Commit(*list); });
}

absl::StatusOr<engine::Offsets> ConsumerGroup::ReadForeignOffsets(
    const std::vector<engine::TopicPartition>& partitions) {
  PISTE_RETURN_IF_ERROR(Connect());
  const PartitionList list = NewPartitionList();
  for (const engine::TopicPartition& place : partitions)
    rd_kafka_topic_partition_list_add(list.get(), place.topic.c_str(), place.partition);
  PISTE_RETURN_IF_ERROR(site_.Persist(
      [&] { return ToStatus(rd_kafka_committed(client_->get(), list.get(), kReadTimeoutMs)); }));
  engine::Offsets foreign;
  for (const auto& element : Elements(*list)) {
    const std::string_view metadata(static_cast<const char*>(element.metadata),
                                    element.metadata_size);
    if (element.offset >= 0 && metadata != kSignature)
      foreign[{element.topic, element.partition}] = element.offset;
  }
  return foreign;
}

absl::Status ConsumerGroup::Commit(const rd_kafka_topic_partition_list_t& offsets) {
  const Queue queue(rd_kafka_queue_new(client_->get()));
  PISTE_RETURN_IF_ERROR(
      ToStatus(rd_kafka_commit_queue(client_->get(), &offsets, queue.get(), nullptr, nullptr)));
  const absl::StatusOr<Event> event = site_.Await(queue);
  if (!event.ok()) return event.status();
  const rd_kafka_topic_partition_list_t* results =
      rd_kafka_event_topic_partition_list(event->get());
  return results != nullptr ? FirstError(*results) : absl::OkStatus();
}

}  // namespace piste::kafka
