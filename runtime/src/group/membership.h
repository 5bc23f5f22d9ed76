#pragma once

#include <absl/status/statusor.h>

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <thread>

#include "alarm.h"
#include "group/roll.h"
#include "group/roll_call.h"
#include "kafka/client.h"

namespace piste::group {

// Keeps this process in a consumer group, and calls the group's roll, on a thread of its own. It
// reads no records and ignores what the group assigns.
class Membership {
 public:
  struct Terms {
    std::string group;
    std::string topic;    // A member must subscribe to something.
    std::string process;  // Our client id, which is what a roll shows of us.
    std::chrono::milliseconds session_timeout;
  };

  // `news` is rung when what the three getters give has changed.
  static absl::StatusOr<std::unique_ptr<Membership>> Open(kafka::Site& site, Terms terms,
                                                          Alarm& news);
  Membership(const Membership&) = delete;
  Membership& operator=(const Membership&) = delete;
  ~Membership();

  Roll roll() const;
  // During a rebalance the coordinator expects no heartbeats, and would not notice our death.
  bool rebalancing() const { return rebalancing_; }
  absl::Status failure() const;

  // Has the roll called ahead of its time.
  void Hurry() { alarm_.Ring(); }

 private:
  Membership(Terms terms, Alarm& news) : terms_(std::move(terms)), news_(news) {}

  absl::Status Join(kafka::Site& site);
  void OnRequest(int16_t api_key);
  void OnResponse(int16_t api_key);
  void Run();
  void ServeEvents();
  // Gives whether it shows us.
  absl::StatusOr<bool> CallRoll(RollCall& roll_call);
  absl::Status Explain(rd_kafka_resp_err_t code) const;
  void Fail(const absl::Status& status);

  const Terms terms_;
  Alarm& news_;
  Alarm alarm_;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> rebalancing_ = false;
  // When the last heartbeat or join was sent, and the last one that has been answered. No session
  // of ours began before this object.
  std::atomic<engine::Time> last_sign_{engine::Time::min()};
  std::atomic<engine::Time> answered_sign_{std::chrono::steady_clock::now()};

  mutable std::mutex mutex_;
  Roll roll_;
  absl::Status failure_;

  // Only the thread uses these.
  std::set<std::string> own_ids_;
  uint64_t stays_ = 0;
  std::unique_ptr<kafka::Client> client_;
  kafka::Queue events_;

  std::thread thread_;
};

}  // namespace piste::group
