#include "group/roll_call.h"

#include <span>

#include "errors.h"

namespace piste::group {

absl::StatusOr<RollCall::Members> RollCall::Ask() {
  if (candidates_.empty()) PISTE_RETURN_IF_ERROR(ListBrokers());
  absl::StatusOr<Members> members = Describe(candidates_.back());
  if (!members.ok()) candidates_.pop_back();
  return members;
}

absl::Status RollCall::ListBrokers() {
  PISTE_ASSIGN_OR_RETURN(const kafka::Metadata metadata,
                         client_.AskAboutCluster(kafka::Client::kBrokers, patience_ms_));
  for (const auto& broker : std::span(metadata->brokers, metadata->broker_cnt))
    candidates_.push_back(broker.id);
  return absl::OkStatus();
}

absl::StatusOr<RollCall::Members> RollCall::Describe(int32_t broker) {
  const kafka::AdminOptions options(
      rd_kafka_AdminOptions_new(client_.get(), RD_KAFKA_ADMIN_OP_ANY));
  rd_kafka_AdminOptions_set_request_timeout(options.get(), patience_ms_, nullptr, 0);
  rd_kafka_AdminOptions_set_broker(options.get(), broker, nullptr, 0);
  const kafka::Queue queue(rd_kafka_queue_new(client_.get()));
  const char* name = group_.c_str();
  rd_kafka_DescribeConsumerGroups(client_.get(), &name, 1, options.get(), queue.get());
  // The request ends by its own timeout, and so is never under way when the client is destroyed.
  kafka::Event event;
  while (event == nullptr) event.reset(rd_kafka_queue_poll(queue.get(), patience_ms_));
  PISTE_RETURN_IF_ERROR(kafka::ToStatus(rd_kafka_event_error(event.get())));

  size_t count = 0;
  const auto** groups = rd_kafka_DescribeConsumerGroups_result_groups(event.get(), &count);
  if (count != 1) return absl::UnavailableError("the broker did not describe the group");
  PISTE_RETURN_IF_ERROR(
      kafka::ToStatus(rd_kafka_error_code(rd_kafka_ConsumerGroupDescription_error(groups[0]))));
  Members members;
  for (size_t i = 0; i < rd_kafka_ConsumerGroupDescription_member_count(groups[0]); ++i) {
    const auto* member = rd_kafka_ConsumerGroupDescription_member(groups[0], i);
    members[rd_kafka_MemberDescription_consumer_id(member)] =
        rd_kafka_MemberDescription_client_id(member);
  }
  return members;
}

}  // namespace piste::group
