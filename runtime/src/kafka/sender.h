#pragma once

#include <absl/status/statusor.h>

#include <array>
#include <atomic>
#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "engine/ports/catalog.h"
#include "engine/ports/outlet.h"
#include "kafka/client.h"
#include "kafka/tickets.h"

namespace piste::kafka {

// An idempotent producer outside any transaction. Keys go where the site's partitioner puts them.
// Callbacks run on a thread of its own, one at a time, and may call Send alone.
class Sender final : public engine::Outlet {
 public:
  // It may write to any of `topics`. Close gives up when the brokers have acknowledged nothing for
  // `patience`. Losses are logged to `report`.
  static absl::StatusOr<std::unique_ptr<Sender>> Open(Site& site, const engine::Topics& topics,
                                                      engine::Duration patience,
                                                      engine::Report report);
  ~Sender() override;

  absl::Status Send(const engine::Outgoing& record, OnDelivery on_delivery) override;
  absl::StatusOr<Delivery> SendAndWait(const engine::Outgoing& record) override;
  absl::Status Flush() override;
  absl::Status Close() override;

 private:
  // How long its own thread leaves the reports to a sender that has helped.
  static constexpr int kStandBackMs = 4;

  struct Destination {
    TopicHandle handle;
    engine::TopicRules rules;
  };

  Sender(Site& site, engine::Duration patience, engine::Report report)
      : site_(site), patience_(patience), report_(std::move(report)) {}

  absl::Status AddDestination(const std::string& name, const engine::TopicFacts& facts);
  absl::Status Admit(const engine::Outgoing& record, Ticket* ticket);
  absl::Status EnqueueWhenRoom(rd_kafka_topic_t* topic, const engine::Outgoing& record,
                               Ticket& ticket);
  rd_kafka_resp_err_t TryEnqueue(rd_kafka_topic_t* topic, const engine::Outgoing& record,
                                 Ticket& ticket);
  bool on_own_thread() const { return std::this_thread::get_id() == server_.get_id(); }
  absl::Status CheckMayWait() const;

  // Serves reports on the caller's thread, and gives whether it could.
  bool Help(int wait_ms);
  void NotifyServed();
  // The Sender's own thread.
  void Serve();
  void ServeOnce(bool hurry);
  void ServeWhileAnswered(engine::Duration patience);
  void Finish();

  void OnReport(const rd_kafka_message_t& message);
  void Settle(Ticket& ticket, const absl::StatusOr<Delivery>& outcome);
  void Lose(const absl::Status& cause, uint64_t records);
  void LogLoss();
  absl::Status Lost();
  absl::Status Explain(rd_kafka_resp_err_t code) const;
  static absl::Status InDoubt(const absl::Status& failure);
  uint64_t unsettled() const { return rounds_[0].unsettled() + rounds_[1].unsettled(); }

  Site& site_;
  const engine::Duration patience_;
  const engine::Report report_;
  std::unique_ptr<Client> client_;
  Queue reports_;
  std::map<std::string, Destination, std::less<>> destinations_;

  // librdkafka holds the queued values to this size, but counts no key or header. The bulky ones
  // are counted here, and may take as much again.
  size_t queue_bytes_ = 0;
  std::atomic<size_t> bulk_ = 0;

  // A flush sends later records to the other round, so that they cannot keep it waiting.
  std::array<Round, 2> rounds_;
  std::atomic<Round*> round_ = rounds_.data();
  std::mutex flush_mutex_;
  std::atomic<bool> flushing_ = false;
  std::atomic<bool> closing_ = false;

  TicketBook tickets_;
  std::atomic<uint64_t> callbacks_due_ = 0;
  std::atomic<bool> helping_ = false;
  std::atomic<bool> helped_ = false;
  std::atomic<bool> acknowledged_ = false;

  std::mutex mutex_;
  std::condition_variable served_;
  engine::Losses losses_;
  absl::Status unlogged_;
  engine::Time quiet_until_;
  bool closed_ = false;
  std::thread server_;
};

}  // namespace piste::kafka
