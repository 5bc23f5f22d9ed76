// The part of Admin that only the piste command uses.
#include <utility>

#include "errors.h"
#include "kafka/admin.h"

namespace piste::kafka {
namespace {

constexpr int kCommandTimeoutMs = 3000;
constexpr std::chrono::seconds kPatienceForChanges(30);

absl::Status ErrorOf(const rd_kafka_error_t* error, rd_kafka_resp_err_t harmless) {
  if (error == nullptr || rd_kafka_error_code(error) == harmless) return absl::OkStatus();
  return ToStatus(rd_kafka_error_code(error), rd_kafka_error_string(error));
}

}  // namespace

absl::StatusOr<int64_t> Admin::OffsetAt(const engine::TopicPartition& partition, int64_t time_ms) {
  // The end is measured first, so that a record which comes meanwhile is not passed over.
  PISTE_ASSIGN_OR_RETURN(const auto extents, Measure(partition.topic, {partition.partition}));
  int64_t offset = 0;
  PISTE_RETURN_IF_ERROR(site_.Persist([&] {
    const PartitionList list = NewPartitionList();
    auto* element =
        rd_kafka_topic_partition_list_add(list.get(), partition.topic.c_str(), partition.partition);
    element->offset = std::max<int64_t>(time_ms, 0);
    absl::Status status =
        ToStatus(rd_kafka_offsets_for_times(client_->get(), list.get(), kCommandTimeoutMs));
    status.Update(FirstError(*list));
    offset = element->offset;
    return status;
  }));
  return offset >= 0 ? offset : extents.at(partition.partition).end;
}

absl::StatusOr<engine::Offsets> Admin::GroupOffsets(const std::string& group) {
  const Owned<rd_kafka_ListConsumerGroupOffsets_t, rd_kafka_ListConsumerGroupOffsets_destroy> query(
      rd_kafka_ListConsumerGroupOffsets_new(group.c_str(), nullptr));
  engine::Offsets offsets;
  const auto attempt = [&] {
    PISTE_ASSIGN_OR_RETURN(const Event event, Request([&](auto* options, auto* queue) {
                             auto* one = query.get();
                             rd_kafka_ListConsumerGroupOffsets(client_->get(), &one, 1, options,
                                                               queue);
                           }));
    size_t count = 0;
    const auto* result = *rd_kafka_ListConsumerGroupOffsets_result_groups(event.get(), &count);
    PISTE_RETURN_IF_ERROR(
        ErrorOf(rd_kafka_group_result_error(result), RD_KAFKA_RESP_ERR_GROUP_ID_NOT_FOUND));
    const rd_kafka_topic_partition_list_t* list = rd_kafka_group_result_partitions(result);
    if (list == nullptr) return absl::OkStatus();
    for (const auto& element : Elements(*list)) {
      if (element.offset >= 0) offsets[{element.topic, element.partition}] = element.offset;
    }
    return FirstError(*list);
  };
  PISTE_RETURN_IF_ERROR(Within("the group " + group, site_.Persist(attempt, kPatienceForChanges)));
  return offsets;
}

absl::StatusOr<int> Admin::CountGroupMembers(const std::string& group) {
  int members = 0;
  const auto attempt = [&] {
    PISTE_ASSIGN_OR_RETURN(const Event event, Request([&](auto* options, auto* queue) {
                             const char* name = group.c_str();
                             rd_kafka_DescribeConsumerGroups(client_->get(), &name, 1, options,
                                                             queue);
                           }));
    size_t count = 0;
    const auto* result = *rd_kafka_DescribeConsumerGroups_result_groups(event.get(), &count);
    members = static_cast<int>(rd_kafka_ConsumerGroupDescription_member_count(result));
    return ErrorOf(rd_kafka_ConsumerGroupDescription_error(result),
                   RD_KAFKA_RESP_ERR_GROUP_ID_NOT_FOUND);
  };
  PISTE_RETURN_IF_ERROR(Within("the group " + group, site_.Persist(attempt, kPatienceForChanges)));
  return members;
}

absl::Status Admin::DeleteGroup(const std::string& group) {
  const Owned<rd_kafka_DeleteGroup_t, rd_kafka_DeleteGroup_destroy> deletion(
      rd_kafka_DeleteGroup_new(group.c_str()));
  const auto attempt = [&] {
    PISTE_ASSIGN_OR_RETURN(const Event event, Request([&](auto* options, auto* queue) {
                             auto* one = deletion.get();
                             rd_kafka_DeleteGroups(client_->get(), &one, 1, options, queue);
                           }));
    size_t count = 0;
    const auto* result = *rd_kafka_DeleteGroups_result_groups(event.get(), &count);
    return ErrorOf(rd_kafka_group_result_error(result), RD_KAFKA_RESP_ERR_GROUP_ID_NOT_FOUND);
  };
  return Within("cannot delete the group " + group, site_.Persist(attempt));
}

absl::Status Admin::DeleteTopic(const std::string& topic) {
  const Owned<rd_kafka_DeleteTopic_t, rd_kafka_DeleteTopic_destroy> deletion(
      rd_kafka_DeleteTopic_new(topic.c_str()));
  const auto request = [&] {
    PISTE_ASSIGN_OR_RETURN(const Event event, Request([&](auto* options, auto* queue) {
                             auto* one = deletion.get();
                             rd_kafka_DeleteTopics(client_->get(), &one, 1, options, queue);
                           }));
    size_t count = 0;
    const rd_kafka_resp_err_t code =
        rd_kafka_topic_result_error(*rd_kafka_DeleteTopics_result_topics(event.get(), &count));
    return code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART ? absl::OkStatus() : ToStatus(code);
  };
  const auto check_gone = [&] {
    PISTE_ASSIGN_OR_RETURN(const int32_t partitions, client_->CountPartitions(topic));
    return partitions == 0 ? absl::OkStatus() : absl::UnavailableError("it is still there");
  };
  absl::Status deleted = site_.Persist(request);
  if (deleted.ok()) deleted = site_.Persist(check_gone, kPatienceForChanges);
  return Within("cannot delete the topic " + topic, deleted);
}

}  // namespace piste::kafka
