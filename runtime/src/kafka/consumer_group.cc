#include "kafka/consumer_group.h"

#include <utility>

#include "errors.h"

namespace piste::kafka {

absl::Status ConsumerGroup::SetOffsets(const engine::Offsets& offsets) {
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
  const PartitionList list = NewPartitionList();
  for (const auto& [place, offset] : offsets) {
    rd_kafka_topic_partition_list_add(list.get(), place.topic.c_str(), place.partition)->offset =
        offset;
  }
  return site_.Persist([&] { return Commit(*list); });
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
