#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <string_view>

#include "engine/plan.h"
#include "kafka/handles.h"
#include "kafka/options.h"

namespace piste::kafka {

// How long a request is tried before it is reported as failed.
inline constexpr std::chrono::seconds kPatience(5);

// How long a wait goes without a look at Site::closing.
inline constexpr int kPollMs = 50;

// What all of an app's clients share.
class Site {
 public:
  Site(Options options, engine::Report report)
      : options_(std::move(options)), report_(std::move(report)) {}

  const Options& options() const { return options_; }

  // Makes the calls that wait for brokers give up.
  void Close() { closing_ = true; }
  bool closing() const { return closing_; }

  // Calls `attempt` until its error is not transient, for up to `patience`.
  absl::Status Persist(absl::FunctionRef<absl::Status()> attempt,
                       std::chrono::milliseconds patience = kPatience) const;

  // Waits for the answer to a request, which must have a timeout of its own.
  absl::StatusOr<Event> Await(const Queue& queue) const;

  // librdkafka complains from each client and for each try. The last complaint explains a timeout;
  // after Announce, they are also logged, but seldom.
  void OnLog(int level, std::string_view facility, std::string_view text);
  std::string last_complaint() const;
  void Announce() { announcing_ = true; }

 private:
  const Options options_;
  const engine::Report report_;
  std::atomic<bool> closing_ = false;
  std::atomic<bool> announcing_ = false;
  mutable std::mutex mutex_;
  std::string last_complaint_;
  engine::Time quiet_until_;
};

// Transient, unless trying again cannot help.
absl::Status ToStatus(rd_kafka_resp_err_t code, std::string_view detail = "");
absl::Status ToStatus(const Error& error);
absl::Status FirstError(const rd_kafka_topic_partition_list_t& list);

// A librdkafka handle, with the topic handles that must go before it.
class Client {
 public:
  struct Role {
    rd_kafka_type_t type;
    Properties defaults;  // The user's properties override these.
    Properties fixed;
    std::function<void(const rd_kafka_message_t&)> on_delivery;
    // Called on librdkafka's threads with an API key: when a request has been sent, and before a
    // response is acted on.
    std::function<void(int16_t)> on_request;
    std::function<void(int16_t)> on_response;
  };

  static absl::StatusOr<std::unique_ptr<Client>> Open(Site& site, Role role);

  rd_kafka_t* get() const { return handle_.get(); }
  // Runs the delivery callbacks that are due, and frees the events that nobody has asked for.
  void Serve(int wait_ms = 0) { rd_kafka_poll(get(), wait_ms); }
  rd_kafka_topic_t* Topic(const std::string& name);
  // The brokers, and with kAllTopics every topic.
  enum Scope { kBrokers, kAllTopics };
  absl::StatusOr<Metadata> AskAboutCluster(Scope scope, int timeout_ms) {
    return Ask(scope, nullptr, timeout_ms);
  }
  // 0 if the topic does not exist. Learning its leaders also saves the first use a long wait.
  absl::StatusOr<int32_t> CountPartitions(const std::string& topic);
  // None, if the brokers do not say.
  std::set<int32_t> PartitionsWithLeaders(const std::string& topic);
  // NotFound if the brokers keep saying that the topic lacks these partitions. One that has just
  // started can say so of any topic.
  absl::Status CheckExists(const std::string& topic, int32_t partitions);
  // Destroys a consumer's handle without waiting to leave its group. No call may follow.
  void Abandon();

 private:
  Client(Site& site, Role role) : site_(site), role_(std::move(role)) {}
  void Hook(rd_kafka_conf_t* conf);
  absl::StatusOr<Metadata> Ask(Scope scope, rd_kafka_topic_t* topic, int timeout_ms);
  absl::StatusOr<Metadata> AskAbout(const std::string& topic);

  Site& site_;
  const Role role_;
  Owned<rd_kafka_t, rd_kafka_destroy> handle_;
  std::mutex topics_mutex_;
  std::map<std::string, TopicHandle> topics_;
};

// Its value in effect, whoever has set it.
size_t NumberProperty(const Client& client, const char* name);

}  // namespace piste::kafka
