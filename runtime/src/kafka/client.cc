#include "kafka/client.h"

#include <syslog.h>

#include <algorithm>
#include <array>
#include <thread>

#include "errors.h"

namespace piste::kafka {
namespace {

using std::chrono::steady_clock;

constexpr std::chrono::seconds kComplainEvery(30);
constexpr std::chrono::milliseconds kFirstPause(2);
constexpr std::chrono::milliseconds kLongestPause(100);
constexpr std::chrono::seconds kDenialPatience(2);
constexpr int kMetadataTimeoutMs = 1000;

// Each client is given all of the user's properties, and remarks on those for the other kind. The
// rest is either retried or comes back from a call.
constexpr auto kRoutineFacilities = std::to_array<std::string_view>(
    {"CONFWARN", "TXNERR", "FATAL", "TERMINATE", "GETPID", "COMMITFAIL"});

const Properties& CommonDefaults() {
  static const auto& defaults = *new Properties{
      {"client.id", "piste"},
      {"socket.nagle.disable", "true"},
      {"reconnect.backoff.ms", "20"},
      {"reconnect.backoff.max.ms", "1000"},
      {"topic.metadata.refresh.fast.interval.ms", "20"},
      {"topic.metadata.propagation.max.ms", "5000"},
      {"allow.auto.create.topics", "false"},
      {"log.thread.name", "false"},
      {"log.connection.close", "false"},
  };
  return defaults;
}

}  // namespace

absl::Status Site::Persist(absl::FunctionRef<absl::Status()> attempt,
                           std::chrono::milliseconds patience) const {
  const auto deadline = steady_clock::now() + patience;
  for (auto pause = kFirstPause; !closing(); pause = std::min(2 * pause, kLongestPause)) {
    absl::Status status = attempt();
    if (!engine::IsTransient(status) || steady_clock::now() >= deadline) return status;
    std::this_thread::sleep_for(pause);
  }
  return absl::CancelledError("the app is stopping");
}

absl::StatusOr<Event> Site::Await(const Queue& queue) const {
  while (!closing()) {
    Event event(rd_kafka_queue_poll(queue.get(), kPollMs));
    if (event == nullptr) continue;
    PISTE_RETURN_IF_ERROR(
        ToStatus(rd_kafka_event_error(event.get()), rd_kafka_event_error_string(event.get())));
    return event;
  }
  return absl::CancelledError("the app is stopping");
}

void Site::OnLog(int level, std::string_view facility, std::string_view text) {
  // Its dump of the settings does not hide every secret in every version.
  if (facility == "CONF") return;
  if (level == LOG_DEBUG)
    return report_(engine::Severity::kInfo, fmt::format("librdkafka: {}", text));
  if (level > LOG_WARNING || std::ranges::count(kRoutineFacilities, facility) > 0) return;
  const std::lock_guard lock(mutex_);
  // A connection's failure says more than the "all brokers are down" that follows it.
  if (facility == "FAIL" || last_complaint_.empty()) last_complaint_ = text;
  if (!announcing_ || closing_ || steady_clock::now() < quiet_until_) return;
  quiet_until_ = steady_clock::now() + kComplainEvery;
  report_(engine::Severity::kWarning, fmt::format("Kafka: {}", text));
}

std::string Site::last_complaint() const {
  const std::lock_guard lock(mutex_);
  return last_complaint_;
}

absl::Status ToStatus(rd_kafka_resp_err_t code, std::string_view detail) {
  if (code == RD_KAFKA_RESP_ERR_NO_ERROR) return absl::OkStatus();
  const std::string text = detail.empty() ? rd_kafka_err2str(code) : std::string(detail);
  switch (code) {
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED:
      return absl::PermissionDeniedError(text);
    case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
    case RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE:
    case RD_KAFKA_RESP_ERR_INVALID_RECORD:
    case RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP:
    case RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT:
    case RD_KAFKA_RESP_ERR_INVALID_REPLICATION_FACTOR:
    case RD_KAFKA_RESP_ERR_INVALID_CONFIG:
    case RD_KAFKA_RESP_ERR_POLICY_VIOLATION:
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
    case RD_KAFKA_RESP_ERR_UNSUPPORTED_COMPRESSION_TYPE:
    case RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID:
    case RD_KAFKA_RESP_ERR__BAD_COMPRESSION:
    case RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED:
      return absl::FailedPreconditionError(text);
    default:
      return absl::UnavailableError(text);
  }
}

absl::Status ToStatus(const Error& error) {
  if (error == nullptr) return absl::OkStatus();
  return ToStatus(rd_kafka_error_code(error.get()), rd_kafka_error_string(error.get()));
}

absl::Status FirstError(const rd_kafka_topic_partition_list_t& list) {
  for (const auto& element : Elements(list)) PISTE_RETURN_IF_ERROR(ToStatus(element.err));
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Client>> Client::Open(Site& site, Role role) {
  // For a consumer it only bounds fetch.max.bytes from below.
  if (role.type == RD_KAFKA_CONSUMER) role.fixed["message.max.bytes"] = "1000";
  std::unique_ptr<Client> client(new Client(site, std::move(role)));
  Conf conf(rd_kafka_conf_new());
  std::array<char, 512> error{};
  const Properties brokers{{"bootstrap.servers", site.options().brokers}};
  for (const Properties* layer : {&CommonDefaults(), &client->role_.defaults,
                                  &site.options().properties, &client->role_.fixed, &brokers}) {
    for (const auto& [name, value] : *layer) {
      if (rd_kafka_conf_set(conf.get(), name.c_str(), value.c_str(), error.data(), error.size()) !=
          RD_KAFKA_CONF_OK) {
        return absl::InternalError(fmt::format("librdkafka refuses {}", name));
      }
    }
  }
  client->Hook(conf.get());
  client->handle_.reset(rd_kafka_new(client->role_.type, conf.get(), error.data(), error.size()));
  if (client->handle_ == nullptr) {
    return absl::InvalidArgumentError(
        fmt::format("the kafka.* settings are refused: {}", error.data()));
  }
  static_cast<void>(conf.release());  // The handle owns it now.
  return client;
}

void Client::Hook(rd_kafka_conf_t* conf) {
  rd_kafka_conf_set_opaque(conf, this);
  rd_kafka_conf_set_log_cb(
      conf, [](const rd_kafka_t* handle, int level, const char* facility, const char* text) {
        if (handle != nullptr)
          static_cast<Client*>(rd_kafka_opaque(handle))->site_.OnLog(level, facility, text);
      });
  if (role_.on_delivery) {
    rd_kafka_conf_set_dr_msg_cb(conf,
                                [](rd_kafka_t*, const rd_kafka_message_t* message, void* self) {
                                  static_cast<Client*>(self)->role_.on_delivery(*message);
                                });
  }
  static constexpr auto kOnRequest = [](rd_kafka_t*, int, const char*, int32_t, int16_t api_key,
                                        int16_t, int32_t, size_t, void* self) {
    if (const auto& call = static_cast<Client*>(self)->role_.on_request) call(api_key);
    return RD_KAFKA_RESP_ERR_NO_ERROR;
  };
  static constexpr auto kOnResponse = [](rd_kafka_t*, int, const char*, int32_t, int16_t api_key,
                                         int16_t, int32_t, size_t, int64_t,
                                         rd_kafka_resp_err_t error, void* self) {
    const auto& call = static_cast<Client*>(self)->role_.on_response;
    if (call && error == RD_KAFKA_RESP_ERR_NO_ERROR) call(api_key);
    return RD_KAFKA_RESP_ERR_NO_ERROR;
  };
  static constexpr auto kOnNew = [](rd_kafka_t* handle, const rd_kafka_conf_t*, void* self, char*,
                                    size_t) {
    const auto added = rd_kafka_interceptor_add_on_request_sent(handle, "piste", kOnRequest, self);
    return added != RD_KAFKA_RESP_ERR_NO_ERROR
               ? added
               : rd_kafka_interceptor_add_on_response_received(handle, "piste", kOnResponse, self);
  };
  rd_kafka_conf_interceptor_add_on_new(conf, "piste", kOnNew, this);
}

rd_kafka_topic_t* Client::Topic(const std::string& name) {
  const std::lock_guard lock(topics_mutex_);
  TopicHandle& topic = topics_[name];
  if (topic == nullptr) topic.reset(rd_kafka_topic_new(get(), name.c_str(), nullptr));
  return topic.get();
}

absl::StatusOr<Metadata> Client::Ask(Scope scope, rd_kafka_topic_t* topic, int timeout_ms) {
  const rd_kafka_metadata_t* answer = nullptr;
  PISTE_RETURN_IF_ERROR(
      ToStatus(rd_kafka_metadata(get(), scope == kAllTopics ? 1 : 0, topic, &answer, timeout_ms)));
  Metadata metadata(answer);
  if (metadata->broker_cnt == 0) return absl::UnavailableError("the cluster lists no brokers");
  return metadata;
}

absl::StatusOr<Metadata> Client::AskAbout(const std::string& topic) {
  rd_kafka_topic_t* handle = Topic(topic);
  if (handle == nullptr) {
    return absl::InvalidArgumentError(fmt::format("the kafka.* settings are refused: {}. {}",
                                                  rd_kafka_err2str(rd_kafka_last_error()),
                                                  site_.last_complaint()));
  }
  PISTE_ASSIGN_OR_RETURN(Metadata metadata, Ask(kBrokers, handle, kMetadataTimeoutMs));
  if (metadata->topic_cnt != 1) return absl::UnavailableError("the broker gave no metadata");
  return metadata;
}

absl::StatusOr<int32_t> Client::CountPartitions(const std::string& topic) {
  PISTE_ASSIGN_OR_RETURN(const Metadata metadata, AskAbout(topic));
  if (metadata->topics[0].err == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) return 0;
  PISTE_RETURN_IF_ERROR(Within("topic " + topic, ToStatus(metadata->topics[0].err)));
  return metadata->topics[0].partition_cnt;
}

std::set<int32_t> Client::PartitionsWithLeaders(const std::string& topic) {
  const absl::StatusOr<Metadata> metadata = AskAbout(topic);
  if (!metadata.ok()) return {};
  const rd_kafka_metadata_topic_t& facts = (*metadata)->topics[0];
  std::set<int32_t> led;
  for (const auto& partition : std::span(facts.partitions, facts.partition_cnt)) {
    if (partition.leader >= 0) led.insert(partition.id);
  }
  return led;
}

absl::Status Client::CheckExists(const std::string& topic, int32_t partitions) {
  absl::StatusOr<int32_t> count;
  const absl::Status denied = site_.Persist(
      [&] {
        count = CountPartitions(topic);
        return count.value_or(partitions) < partitions ? absl::UnavailableError("")
                                                       : absl::OkStatus();
      },
      kDenialPatience);
  if (!engine::IsTransient(denied)) return count.status();
  return absl::NotFoundError(fmt::format("the topic {} has been deleted", topic));
}

void Client::Abandon() {
  topics_.clear();
  rd_kafka_destroy_flags(handle_.release(), RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
}

size_t NumberProperty(const Client& client, const char* name) {
  std::array<char, 32> text{};
  size_t size = text.size();
  rd_kafka_conf_get(rd_kafka_conf(client.get()), name, text.data(), &size);
  return std::stoul(text.data());
}

}  // namespace piste::kafka
