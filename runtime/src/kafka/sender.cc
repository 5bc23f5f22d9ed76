#include "kafka/sender.h"

#include <absl/time/clock.h>

#include <optional>
#include <utility>

#include "errors.h"
#include "kafka/producing.h"

namespace piste::kafka {
namespace {

constexpr uint64_t kHelpEvery = 1024;
// Up to this size, a record's key and headers are bounded well enough by the number of records.
constexpr size_t kSlightBytes = 1024;

// The memory of its key and headers, or 0 if that is slight.
size_t BulkOf(const engine::Outgoing& record) {
  size_t bytes = record.key.size();
  for (const Header& header : record.headers)
    bytes += sizeof(Header) + header.name.size() + (header.value ? header.value->size() : 0);
  return bytes > kSlightBytes ? bytes : 0;
}

int64_t WallClock() { return absl::ToUnixMillis(absl::Now()); }

int32_t Place(const rd_kafka_topic_t* topic, const void* key, size_t size, int32_t partitions,
              void* site, void* /*tag*/) {
  if (key == nullptr)
    return rd_kafka_msg_partitioner_random(topic, key, size, partitions, nullptr, nullptr);
  return PartitionOf(static_cast<Site*>(site)->options().partitioner,
                     {static_cast<const char*>(key), size}, partitions);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Sender>> Sender::Open(Site& site, const engine::Topics& topics,
                                                     engine::Duration patience,
                                                     engine::Report report) {
  std::unique_ptr<Sender> sender(new Sender(site, patience, std::move(report)));
  Client::Role role = ProducerRole(topics, Pace::kSteady, "");
  // Long enough for a broker to restart, since nothing sends the record again.
  role.defaults["message.timeout.ms"] = "120000";
  // Keys must follow a topic that has grown, as an App's do.
  role.defaults["topic.metadata.refresh.interval.ms"] = "60000";
  role.on_delivery = [self = sender.get()](const auto& message) { self->OnReport(message); };
  auto client = Client::Open(site, std::move(role));
  if (!client.ok()) return client.status();
  sender->client_ = *std::move(client);
  sender->queue_bytes_ = NumberProperty(*sender->client_, "queue.buffering.max.kbytes") << 10;
  sender->reports_.reset(rd_kafka_queue_get_main(sender->client_->get()));
  for (const auto& [name, facts] : topics)
    PISTE_RETURN_IF_ERROR(sender->AddDestination(name, facts));
  sender->server_ = std::thread(&Sender::Serve, sender.get());
  return sender;
}

Sender::~Sender() {
  if (!server_.joinable()) return;
  Close().IgnoreError();  // It is logged.
  server_.join();
}

absl::Status Sender::AddDestination(const std::string& name, const engine::TopicFacts& facts) {
  rd_kafka_topic_conf_t* conf = rd_kafka_default_topic_conf_dup(client_->get());
  rd_kafka_topic_conf_set_opaque(conf, &site_);
  rd_kafka_topic_conf_set_partitioner_cb(conf, Place);
  // The call takes the conf, even if it fails.
  TopicHandle handle(rd_kafka_topic_new(client_->get(), name.c_str(), conf));
  destinations_.emplace(name, Destination{std::move(handle), engine::TopicRules(facts)});
  // Twice, for the reason that Producer::PrepareToAppend gives.
  for (int round = 0; round < 2; ++round)
    PISTE_RETURN_IF_ERROR(site_.Persist([&] { return client_->CountPartitions(name).status(); }));
  return absl::OkStatus();
}

absl::Status Sender::Send(const engine::Outgoing& record, OnDelivery on_delivery) {
  const size_t bulk = BulkOf(record);
  if (!on_delivery && bulk == 0) return Admit(record, nullptr);
  // A bulky record needs a ticket of its own, which lasts until its callback.
  if (!on_delivery) {
    on_delivery = [this](const absl::StatusOr<Delivery>& outcome) {
      if (!outcome.ok()) Lose(outcome.status(), 1);
    };
  }
  auto ticket =
      std::make_unique<Ticket>(Ticket{.on_delivery = std::move(on_delivery), .bulk = bulk});
  ++callbacks_due_;
  helping_.wait(true);
  absl::Status status = Admit(record, ticket.get());
  if (status.ok()) {
    tickets_.Add(std::move(ticket));
  } else {
    --callbacks_due_;
  }
  return status;
}

absl::StatusOr<Delivery> Sender::SendAndWait(const engine::Outgoing& record) {
  PISTE_RETURN_IF_ERROR(CheckMayWait());
  std::optional<absl::StatusOr<Delivery>> outcome;
  PISTE_RETURN_IF_ERROR(Send(record, [&](const absl::StatusOr<Delivery>& delivery) {
    const std::lock_guard lock(mutex_);
    outcome = delivery;
  }));
  std::unique_lock lock(mutex_);
  served_.wait(lock, [&] { return outcome || closed_; });
  return outcome.value_or(engine::CannotSend(record.topic, InDoubt(engine::OutletClosed())));
}

absl::Status Sender::Admit(const engine::Outgoing& record, Ticket* ticket) {
  const auto destination = destinations_.find(record.topic);
  if (destination == destinations_.end())
    return engine::CannotSend(record.topic, absl::NotFoundError("no such topic is known"));
  absl::Status status = engine::CheckOutgoing(record, destination->second.rules, &WallClock);
  if (!status.ok()) return engine::CannotSend(record.topic, status);

  // Counted before closing_ is read, so that Close either sees the record or is seen by it.
  Round& round = *round_;
  if (++round.sent % kHelpEvery == 0) Help(0);
  if (ticket != nullptr) ticket->round = &round;
  status = EnqueueWhenRoom(destination->second.handle.get(), record,
                           ticket != nullptr ? *ticket : round.plain);
  if (status.ok()) return status;
  --round.sent;
  return engine::CannotSend(record.topic, status);
}

absl::Status Sender::EnqueueWhenRoom(rd_kafka_topic_t* topic, const engine::Outgoing& record,
                                     Ticket& ticket) {
  if (closing_) return engine::OutletClosed();
  if (record.value.size() > queue_bytes_) {
    return absl::InvalidArgumentError(
        fmt::format("a value of {} bytes can never fit the queue. Raise "
                    "kafka.queue.buffering.max.kbytes",
                    record.value.size()));
  }
  rd_kafka_resp_err_t code = TryEnqueue(topic, record, ticket);
  while (code == RD_KAFKA_RESP_ERR__QUEUE_FULL && Help(kStandBackMs))
    code = TryEnqueue(topic, record, ticket);
  if (code == RD_KAFKA_RESP_ERR__QUEUE_FULL && !on_own_thread()) {
    std::unique_lock lock(mutex_);
    served_.wait(lock, [&] {
      if (!closing_) code = TryEnqueue(topic, record, ticket);
      return closing_ || code != RD_KAFKA_RESP_ERR__QUEUE_FULL;
    });
  }
  return code == RD_KAFKA_RESP_ERR_NO_ERROR ? absl::OkStatus() : Explain(code);
}

rd_kafka_resp_err_t Sender::TryEnqueue(rd_kafka_topic_t* topic, const engine::Outgoing& record,
                                       Ticket& ticket) {
  if (ticket.bulk == 0) return Enqueue(*client_, topic, record, &ticket);
  const rd_kafka_resp_err_t code = bulk_.fetch_add(ticket.bulk) < queue_bytes_
                                       ? Enqueue(*client_, topic, record, &ticket)
                                       : RD_KAFKA_RESP_ERR__QUEUE_FULL;
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) bulk_ -= ticket.bulk;
  return code;
}

absl::Status Sender::CheckMayWait() const {
  return on_own_thread() ? engine::CallbackCannotWait() : absl::OkStatus();
}

absl::Status Sender::Flush() {
  PISTE_RETURN_IF_ERROR(CheckMayWait());
  const std::lock_guard one_at_a_time(flush_mutex_);
  flushing_ = true;
  rd_kafka_queue_yield(reports_.get());
  Round* current = round_;
  Round* other = &rounds_[current == rounds_.data() ? 1 : 0];
  std::unique_lock lock(mutex_);
  // A record may have joined the other round just as the last flush left it.
  served_.wait(lock, [&] { return other->unsettled() == 0 || closed_; });
  round_ = other;
  served_.wait(lock, [&] { return current->unsettled() == 0 || closed_; });
  flushing_ = false;
  return losses_.status();
}

absl::Status Sender::Close() {
  PISTE_RETURN_IF_ERROR(CheckMayWait());
  closing_ = true;
  rd_kafka_queue_yield(reports_.get());
  std::unique_lock lock(mutex_);
  served_.wait(lock, [&] { return closed_; });
  return losses_.status();
}

}  // namespace piste::kafka
