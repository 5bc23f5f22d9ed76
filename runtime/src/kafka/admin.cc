#include "kafka/admin.h"

#include <algorithm>
#include <iterator>
#include <numeric>
#include <utility>

#include "errors.h"

namespace piste::kafka {
namespace {

using ConfigResource = Owned<rd_kafka_ConfigResource_t, rd_kafka_ConfigResource_destroy>;
using NewTopic = Owned<rd_kafka_NewTopic_t, rd_kafka_NewTopic_destroy>;

constexpr int kRequestTimeoutMs = 3000;
constexpr int kQueryTimeoutMs = 1000;
constexpr std::chrono::seconds kCreationPatience(30);
// Kafka's default for max.message.bytes.
constexpr size_t kUsualBatchLimit = 1048588;
// Of that limit, what the batch and the record need for themselves.
constexpr size_t kFramingBytes = 256;

template <class Handle>
auto Pointers(const std::vector<Handle>& handles) {
  std::vector<typename Handle::pointer> pointers;
  pointers.reserve(handles.size());
  for (const Handle& handle : handles) pointers.push_back(handle.get());
  return pointers;
}

size_t BatchLimitFor(size_t record_bytes) {
  return std::clamp<size_t>(record_bytes + record_bytes / 128 + 2 * kFramingBytes, kUsualBatchLimit,
                            INT32_MAX);
}

void ApplyConfig(std::map<std::string, std::string>& config, engine::TopicFacts& facts) {
  facts.cleanup_policy = config["cleanup.policy"];
  const size_t limit = NumberOr(config["max.message.bytes"], kUsualBatchLimit);
  facts.max_record_bytes = limit - std::min(limit, kFramingBytes + limit / 256);
  if (config["message.timestamp.type"] == "LogAppendTime") return;
  // Before Kafka 3.6, one setting bounded both sides.
  const int64_t either = NumberOr(config["message.timestamp.difference.max.ms"], INT64_MAX);
  facts.max_ahead_ms =
      std::min(either, NumberOr(config["message.timestamp.after.max.ms"], INT64_MAX));
  facts.max_behind_ms =
      std::min(either, NumberOr(config["message.timestamp.before.max.ms"], INT64_MAX));
}

absl::Status FirstTopicError(std::span<const rd_kafka_topic_result_t*> results,
                             rd_kafka_resp_err_t harmless) {
  for (const rd_kafka_topic_result_t* result : results) {
    const rd_kafka_resp_err_t code = rd_kafka_topic_result_error(result);
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR || code == harmless) continue;
    const char* detail = rd_kafka_topic_result_error_string(result);
    std::string cause = detail != nullptr ? detail : "";
    if (code == RD_KAFKA_RESP_ERR_INVALID_REPLICATION_FACTOR) {
      cause +=
          " Start the brokers that are down, or lower their default.replication.factor and "
          "transaction.state.log.replication.factor";
    }
    return Within(fmt::format("cannot set up the topic {}", rd_kafka_topic_result_name(result)),
                  ToStatus(code, cause));
  }
  return absl::OkStatus();
}

}  // namespace

// The transaction log's replicas tell of brokers that are only down for now.
int ReplicasFor(Properties broker_settings, int live_brokers) {
  const int brokers = std::max(
      live_brokers, NumberOr(broker_settings["transaction.state.log.replication.factor"], 1));
  return std::max(NumberOr(broker_settings["default.replication.factor"], 1), std::min(3, brokers));
}

absl::StatusOr<std::unique_ptr<Admin>> Admin::Open(Site& site) {
  // It reads no records. Uncommitted isolation makes the end that it measures the high watermark.
  auto client = Client::Open(
      site, {.type = RD_KAFKA_PRODUCER, .fixed = {{"isolation.level", "read_uncommitted"}}});
  if (!client.ok()) return client.status();
  return std::unique_ptr<Admin>(new Admin(site, *std::move(client)));
}

absl::StatusOr<std::vector<std::string>> Admin::List() {
  std::vector<std::string> names;
  const absl::Status listed = site_.Persist([&]() -> absl::Status {
    PISTE_ASSIGN_OR_RETURN(const Metadata metadata,
                           client_->AskAboutCluster(Client::kAllTopics, kRequestTimeoutMs));
    for (int i = 0; i < metadata->topic_cnt; ++i) names.emplace_back(metadata->topics[i].topic);
    return absl::OkStatus();
  });
  PISTE_RETURN_IF_ERROR(Within("cannot list the topics at " + site_.options().brokers, listed));
  return names;
}

absl::StatusOr<engine::Topics> Admin::Describe(const std::vector<std::string>& names) {
  engine::Topics topics;
  absl::Status described = site_.Persist([&] {
    std::vector<std::string> existing;
    for (const std::string& name : names) {
      const absl::StatusOr<int32_t> partitions = client_->CountPartitions(name);
      if (!partitions.ok()) return partitions.status();
      if (*partitions == 0) continue;
      topics[name].partitions = *partitions;
      existing.push_back(name);
    }
    auto configs = ReadConfigs(RD_KAFKA_RESOURCE_TOPIC, existing);
    if (!configs.ok()) return configs.status();
    for (auto& [name, facts] : topics) {
      ApplyConfig((*configs)[name], facts);
    }
    return absl::OkStatus();
  });
  if (described.ok()) return topics;
  if (!engine::IsTransient(described)) return described;
  const std::string complaint = site_.last_complaint();
  return absl::UnavailableError(fmt::format(
      "cannot reach Kafka at {} ({}). Check --brokers, and any kafka.* settings for TLS or SASL",
      site_.options().brokers, complaint.empty() ? Cause(described) : complaint));
}

absl::Status Admin::Create(const std::vector<engine::OwnTopic>& topics) {
  PISTE_RETURN_IF_ERROR(site_.Persist(
      [&] {
        const absl::StatusOr<int> replicas = ChooseReplicas();
        return replicas.ok() ? TryCreate(topics, *replicas) : replicas.status();
      },
      kCreationPatience));
  for (const auto& topic : topics)
    PISTE_RETURN_IF_ERROR(AwaitPartitions(topic.name, topic.partitions));
  return absl::OkStatus();
}

absl::Status Admin::Grow(const std::string& name, int32_t partitions) {
  const Owned<rd_kafka_NewPartitions_t, rd_kafka_NewPartitions_destroy> growth(
      rd_kafka_NewPartitions_new(name.c_str(), partitions, nullptr, 0));
  PISTE_RETURN_IF_ERROR(site_.Persist(
      [&] {
        const absl::StatusOr<Event> event = Request([&](auto* options, auto* queue) {
          rd_kafka_NewPartitions_t* one = growth.get();
          rd_kafka_CreatePartitions(client_->get(), &one, 1, options, queue);
        });
        if (!event.ok()) return event.status();
        size_t count = 0;
        const auto** results = rd_kafka_CreatePartitions_result_topics(event->get(), &count);
        return FirstTopicError({results, count}, RD_KAFKA_RESP_ERR_INVALID_PARTITIONS);
      },
      kCreationPatience));
  return AwaitPartitions(name, partitions);
}

absl::StatusOr<std::map<int32_t, engine::Extent>> Admin::Measure(
    const std::string& topic, const std::vector<int32_t>& partitions) {
  client_->Serve();
  std::map<int32_t, engine::Extent> extents;
  const absl::Status measured = site_.Persist([&] {
    for (const auto& [which, bound] : {std::pair(RD_KAFKA_OFFSET_BEGINNING, &engine::Extent::begin),
                                       std::pair(RD_KAFKA_OFFSET_END, &engine::Extent::end)}) {
      const absl::StatusOr<PartitionList> list = ListOffsets(topic, partitions, which);
      if (!list.ok()) return list.status();
      for (const auto& element : Elements(**list))
        extents[element.partition].*bound = element.offset;
    }
    return absl::OkStatus();
  });
  if (measured.ok()) return extents;
  const absl::Status exists = client_->CheckExists(topic, std::ranges::max(partitions) + 1);
  return absl::IsNotFound(exists) ? exists : Within("topic " + topic, measured);
}

std::map<int32_t, absl::StatusOr<engine::Extent>> Admin::MeasureEach(
    const std::string& topic, const std::set<int32_t>& partitions) {
  auto extents = Measure(topic, {partitions.begin(), partitions.end()});
  std::map<int32_t, absl::StatusOr<engine::Extent>> each;
  if (!extents.ok()) {
    for (const int32_t partition : partitions) each[partition] = extents.status();
    if (partitions.size() == 1) return each;
    std::vector<int32_t> led;
    std::ranges::set_intersection(partitions, client_->PartitionsWithLeaders(topic),
                                  std::back_inserter(led));
    if (!led.empty() && led.size() < partitions.size()) extents = Measure(topic, led);
  }
  if (!extents.ok()) return each;
  for (const auto& [partition, extent] : *extents) each[partition] = extent;
  return each;
}

absl::StatusOr<Event> Admin::Request(Send send) {
  const AdminOptions options(rd_kafka_AdminOptions_new(client_->get(), RD_KAFKA_ADMIN_OP_ANY));
  rd_kafka_AdminOptions_set_request_timeout(options.get(), kRequestTimeoutMs, nullptr, 0);
  const Queue queue(rd_kafka_queue_new(client_->get()));
  send(options.get(), queue.get());
  return site_.Await(queue);
}

absl::StatusOr<std::map<std::string, Admin::Config>> Admin::ReadConfigs(
    rd_kafka_ResourceType_t type, const std::vector<std::string>& names) {
  std::map<std::string, Config> configs;
  if (names.empty()) return configs;
  std::vector<ConfigResource> resources;
  resources.reserve(names.size());
  for (const std::string& name : names)
    resources.emplace_back(rd_kafka_ConfigResource_new(type, name.c_str()));
  const absl::StatusOr<Event> event = Request([&](auto* options, auto* queue) {
    rd_kafka_DescribeConfigs(client_->get(), Pointers(resources).data(), resources.size(), options,
                             queue);
  });
  if (!event.ok()) return event.status();

  size_t count = 0;
  const auto** results = rd_kafka_DescribeConfigs_result_resources(event->get(), &count);
  for (const rd_kafka_ConfigResource_t* result : std::span(results, count)) {
    const absl::Status status = ToStatus(rd_kafka_ConfigResource_error(result));
    if (absl::IsPermissionDenied(status)) continue;
    PISTE_RETURN_IF_ERROR(status);
    Config& config = configs[rd_kafka_ConfigResource_name(result)];
    size_t entry_count = 0;
    const auto** entries = rd_kafka_ConfigResource_configs(result, &entry_count);
    for (const rd_kafka_ConfigEntry_t* entry : std::span(entries, entry_count)) {
      if (const char* value = rd_kafka_ConfigEntry_value(entry))
        config[rd_kafka_ConfigEntry_name(entry)] = value;
    }
  }
  return configs;
}

absl::StatusOr<int> Admin::ChooseReplicas() {
  PISTE_ASSIGN_OR_RETURN(const Metadata metadata,
                         client_->AskAboutCluster(Client::kBrokers, kRequestTimeoutMs));
  const std::string broker = std::to_string(metadata->brokers[0].id);
  auto configs = ReadConfigs(RD_KAFKA_RESOURCE_BROKER, {broker});
  if (!configs.ok()) return configs.status();
  return ReplicasFor((*configs)[broker], metadata->broker_cnt);
}

absl::Status Admin::TryCreate(const std::vector<engine::OwnTopic>& topics, int replicas) {
  std::vector<NewTopic> requests;
  for (const engine::OwnTopic& topic : topics) {
    const NewTopic& request = requests.emplace_back(
        rd_kafka_NewTopic_new(topic.name.c_str(), topic.partitions, replicas, nullptr, 0));
    if (request == nullptr) {
      return absl::InvalidArgumentError(
          fmt::format("{} cannot have {} partitions", topic.name, topic.partitions));
    }
    Config config{{"cleanup.policy", topic.compacted ? "compact" : "delete"},
                  {"retention.ms", "-1"},
                  {"retention.bytes", "-1"},
                  {"min.insync.replicas", replicas >= 3 ? "2" : "1"},
                  {"unclean.leader.election.enable", "false"},
                  {"max.message.bytes", std::to_string(BatchLimitFor(topic.record_bytes))},
                  {"segment.bytes", std::to_string(topic.segment_bytes)}};
    if (topic.forget_after_ms > 0)
      config["delete.retention.ms"] = config["segment.ms"] = std::to_string(topic.forget_after_ms);
    for (const auto& [name, value] : config)
      rd_kafka_NewTopic_set_config(request.get(), name.c_str(), value.c_str());
  }
  const absl::StatusOr<Event> event = Request([&](auto* options, auto* queue) {
    rd_kafka_CreateTopics(client_->get(), Pointers(requests).data(), requests.size(), options,
                          queue);
  });
  if (!event.ok()) return event.status();
  size_t count = 0;
  const auto** results = rd_kafka_CreateTopics_result_topics(event->get(), &count);
  return FirstTopicError({results, count}, RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS);
}

// The metadata can name a leader before that broker has opened the partition, and a producer that
// is turned away then waits long.
absl::Status Admin::AwaitPartitions(const std::string& name, int32_t partitions) {
  return site_.Persist(
      [&] {
        const absl::StatusOr<int32_t> count = client_->CountPartitions(name);
        if (!count.ok()) return count.status();
        if (*count < partitions) {
          return absl::UnavailableError(
              fmt::format("the topic {} has not got its {} partitions", name, partitions));
        }
        std::vector<int32_t> all(partitions);
        std::iota(all.begin(), all.end(), 0);
        return ListOffsets(name, all, RD_KAFKA_OFFSET_END).status();
      },
      kCreationPatience);
}

absl::StatusOr<PartitionList> Admin::ListOffsets(const std::string& topic,
                                                 const std::vector<int32_t>& partitions,
                                                 int64_t which) {
  PartitionList list = NewPartitionList();
  for (const int32_t partition : partitions) {
    rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), partition)->offset = which;
  }
  absl::Status status =
      ToStatus(rd_kafka_offsets_for_times(client_->get(), list.get(), kQueryTimeoutMs));
  status.Update(FirstError(*list));
  for (const auto& element : Elements(*list)) {
    if (element.offset < 0) status.Update(absl::UnavailableError("a partition has no leader"));
  }
  if (status.ok()) return list;
  // Or the next try would ask the same broker, which may have lost the partition.
  client_->CountPartitions(topic).IgnoreError();
  return status;
}

}  // namespace piste::kafka
