#include "kafka/producer.h"

#include <algorithm>
#include <array>
#include <thread>
#include <utility>

#include "errors.h"
#include "kafka/producing.h"

namespace piste::kafka {
namespace {

using engine::Record;
using std::chrono::steady_clock;

constexpr int16_t kEndTxnApiKey = 26;
// Fencing a writer with an open transaction is refused at first. librdkafka would then wait 500 ms,
// but each new call makes it ask again.
constexpr int kInitAttemptMs = 10;
// A transaction that begins before the last one's markers are written is refused, and librdkafka
// then waits 20 ms. Resting for part of what the last one took is quicker.
constexpr std::chrono::milliseconds kLeastRest(2);
constexpr std::chrono::milliseconds kMostRest(8);
constexpr std::chrono::seconds kCommitPatience(15);
constexpr std::chrono::seconds kRelearnEvery(60);

bool Retriable(const Error& error) {
  return error != nullptr && rd_kafka_error_is_fatal(error.get()) == 0 &&
         rd_kafka_error_txn_requires_abort(error.get()) == 0 &&
         rd_kafka_error_is_retriable(error.get()) != 0;
}

// librdkafka would refuse a longer timeout, which may be meant for the app's other clients.
void KeepWithinTransaction(const Properties& given, Client::Role& role) {
  constexpr const char* kBound = "transaction.timeout.ms";
  const std::string& most = (given.contains(kBound) ? given : role.defaults).at(kBound);
  for (const auto& [name, value] : given) {
    const std::string main_name = MainNameOf(name);
    const bool bounded = main_name == "socket.timeout.ms" || main_name == "message.timeout.ms";
    if (bounded && NumberOr(value, 0) > NumberOr(most, INT32_MAX)) role.fixed[name] = most;
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<Producer>> Producer::Open(Site& site, const engine::Topics& topics,
                                                         const std::string& transactional_id) {
  std::unique_ptr<Producer> producer(new Producer(site, topics));
  Client::Role role = ProducerRole(topics, Pace::kInRounds, transactional_id);
  if (!transactional_id.empty()) KeepWithinTransaction(site.options().properties, role);
  role.on_delivery = [self = producer.get()](const auto& message) { self->OnDelivery(message); };
  role.on_request = [self = producer.get()](int16_t api_key) {
    if (api_key == kEndTxnApiKey) ++self->end_requests_;
  };
  auto client = Client::Open(site, std::move(role));
  if (!client.ok()) return client.status();
  producer->client_ = *std::move(client);
  producer->batch_limits_ = {NumberProperty(*producer->client_, "batch.num.messages"),
                             NumberProperty(*producer->client_, "batch.size")};
  return producer;
}

Producer::Producer(Site& site, const engine::Topics& topics) : site_(site) {
  for (const auto& [name, facts] : topics)
    destinations_[name] = {facts.partitions, facts.max_record_bytes};
}

absl::Status Producer::InitTransactions() {
  const auto deadline = steady_clock::now() + kPatience;
  Error error;
  // The waits grow, so that a slow network or handshake gets its time.
  int wait_ms = kInitAttemptMs;
  do {
    error.reset(rd_kafka_init_transactions(client_->get(), wait_ms));
    wait_ms += wait_ms / 8;
  } while (Retriable(error) && steady_clock::now() < deadline && !site_.closing());
  return Within("cannot start a transactional producer", ToStatus(error));
}

absl::Status Producer::LearnTopics() {
  relearn_at_ = steady_clock::now() + kRelearnEvery;
  for (auto& [name, topic] : destinations_) {
    const absl::StatusOr<int32_t> now = client_->CountPartitions(name);
    if (!now.ok()) return now.status();
    topic.partitions = std::max(topic.partitions, *now);
  }
  return absl::OkStatus();
}

// Each answer makes the producer ask for its id. Newer librdkafkas drop their connection after the
// first, and would wait 500 ms to ask again.
absl::Status Producer::PrepareToAppend() {
  for (int round = 0; round < 2; ++round)
    PISTE_RETURN_IF_ERROR(site_.Persist([&] { return LearnTopics(); }));
  return absl::OkStatus();
}

absl::StatusOr<engine::Receipt> Producer::Commit(engine::Transaction transaction) {
  // Keys must follow an output topic that has grown, as other clients' do.
  if (steady_clock::now() >= relearn_at_) LearnTopics().IgnoreError();
  std::this_thread::sleep_until(rested_at_);
  const auto began = steady_clock::now();
  PISTE_RETURN_IF_ERROR(Explain(ToStatus(Error(rd_kafka_begin_transaction(client_->get())))));
  PISTE_RETURN_IF_ERROR(Explain(SendAll(transaction)));

  end_requests_ = 0;
  // In one call: resuming one that has timed out early can abort the process.
  const Error error(rd_kafka_commit_transaction(
      client_->get(), static_cast<int>(std::chrono::milliseconds(kCommitPatience).count())));
  PISTE_RETURN_IF_ERROR(Explain(ToStatus(error)));
  const auto ended = steady_clock::now();
  rested_at_ = ended + std::clamp<engine::Duration>((ended - began) / 2, kLeastRest, kMostRest);
  if (end_requests_ > 1) {
    // The first may yet arrive, and would commit a part of this writer's next transaction.
    return absl::UnavailableError("a commit had to be sent twice");
  }
  return receipt_;
}

absl::StatusOr<engine::Receipt> Producer::Append(engine::Transaction writes) {
  PISTE_RETURN_IF_ERROR(Explain(SendAll(writes)));
  if (std::ranges::min(receipt_) < 0)
    return absl::UnavailableError("a record's offset was not reported");
  return receipt_;
}

absl::Status Producer::SendAll(engine::Transaction& writes) {
  receipt_.assign(writes.size(), internal::kNoOffset);
  for (auto& [name, topic] : destinations_) topic.written = false;
  const auto is_sent = [](const engine::Write& write) { return write.records.empty(); };
  while (!std::ranges::all_of(writes, is_sent)) {
    Ration ration(batch_limits_);
    for (size_t i = 0; i < writes.size(); ++i) {
      if (is_sent(writes[i])) continue;
      const bool by_key = writes[i].to.partition == engine::Write::kByKey;
      PISTE_RETURN_IF_ERROR(Within("topic " + writes[i].to.topic,
                                   Send(writes[i], ration, by_key ? nullptr : &receipt_[i])));
    }
    PISTE_RETURN_IF_ERROR(AwaitDeliveries());
  }
  return absl::OkStatus();
}

// Up to the first record for which the ration has no room.
absl::Status Producer::Send(engine::Write& write, Ration& ration, int64_t* last_offset) {
  rd_kafka_topic_t* topic = client_->Topic(write.to.topic);
  Destination& destination = destinations_.at(write.to.topic);
  destination.written = true;
  const int32_t partitions = destination.partitions;
  if (write.to.partition >= partitions)
    return absl::FailedPreconditionError(fmt::format("it has no partition {}", write.to.partition));
  batches_.resize(std::max<size_t>(batches_.size(), partitions));
  Ration::OfTopic& share = ration.For(write.to.topic, partitions, destination.max_record_bytes);
  const bool by_key = write.to.partition == engine::Write::kByKey;

  for (bool room = true; room && !write.records.empty();) {
    const std::span<const Record> records = write.records.Peek(peeked_);
    size_t taken = 0;
    for (const Record& record : records) {
      const int32_t partition = by_key ? Place(record, destination) : write.to.partition;
      room = share.Admit(record, partition);
      if (!room) break;
      ++taken;
      if (record.timestamp_ms == internal::kNoTimestamp && record.packed_headers.empty()) {
        AddToBatch(partition, record, last_offset);
      } else {
        PISTE_RETURN_IF_ERROR(SendAlone(topic, partition, record, last_offset));
      }
    }
    PISTE_RETURN_IF_ERROR(SendBatches(topic));
    write.records.Pop(records.first(taken));
  }
  return absl::OkStatus();
}

int32_t Producer::Place(const Record& record, Destination& topic) const {
  if (!engine::IsNull(record.key))
    return PartitionOf(site_.options().partitioner, record.key, topic.partitions);
  return topic.keyless_turn = (topic.keyless_turn + 1) % topic.partitions;
}

void Producer::AddToBatch(int32_t partition, const Record& record, int64_t* last_offset) {
  if (batches_[partition].empty()) filled_.push_back(partition);
  // In place, as GCC's copy of a temporary waits for the stores that have just filled it.
  rd_kafka_message_t& message = batches_[partition].emplace_back();
  message.payload = const_cast<char*>(record.value.data());
  message.len = record.value.size();
  message.key = const_cast<char*>(record.key.data());
  message.key_len = record.key.size();
  message._private = last_offset;
}

absl::Status Producer::SendBatches(rd_kafka_topic_t* topic) {
  for (const int32_t partition : filled_) {
    std::span<rd_kafka_message_t> rest = batches_[partition];
    while (true) {
      const auto sent = static_cast<size_t>(rd_kafka_produce_batch(
          topic, partition, RD_KAFKA_MSG_F_COPY, rest.data(), static_cast<int>(rest.size())));
      if (sent == rest.size()) break;
      // A full queue refuses all that follows. After any other refusal, nothing may be committed.
      const auto refused = std::ranges::find_if(rest, &rd_kafka_message_t::err);
      PISTE_RETURN_IF_ERROR(AwaitRoom(refused->err));
      rest = {refused, rest.end()};
    }
    batches_[partition].clear();
  }
  filled_.clear();
  return absl::OkStatus();
}

// librdkafka's batches take no headers or timestamp.
absl::Status Producer::SendAlone(rd_kafka_topic_t* topic, int32_t partition, const Record& record,
                                 int64_t* last_offset) {
  PISTE_RETURN_IF_ERROR(SendBatches(topic));
  while (const rd_kafka_resp_err_t refusal =
             EnqueuePacked(*client_, topic, partition, record, last_offset))
    PISTE_RETURN_IF_ERROR(AwaitRoom(refusal));
  return absl::OkStatus();
}

absl::Status Producer::AwaitRoom(rd_kafka_resp_err_t refusal) {
  if (refusal != RD_KAFKA_RESP_ERR__QUEUE_FULL || site_.closing()) return ToStatus(refusal);
  // Only this thread's polls take records off the queue, so it was empty at the refusal too.
  if (rd_kafka_outq_len(client_->get()) == 0) {
    return absl::FailedPreconditionError(
        "a record can never fit the queue. Raise kafka.queue.buffering.max.kbytes");
  }
  return AwaitDeliveries();
}

absl::Status Producer::AwaitDeliveries() {
  const auto deadline = steady_clock::now() + kCommitPatience;
  while (delivery_.ok() && rd_kafka_flush(client_->get(), kPollMs) != RD_KAFKA_RESP_ERR_NO_ERROR) {
    if (site_.closing() || steady_clock::now() >= deadline) {
      return absl::UnavailableError("the brokers have not acknowledged a write");
    }
  }
  return delivery_;
}

// The call that fails is often only the first to notice.
absl::Status Producer::Explain(const absl::Status& failure) {
  if (failure.ok()) return failure;
  client_->Serve();
  std::array<char, 512> text{};
  const rd_kafka_resp_err_t fatal = rd_kafka_fatal_error(client_->get(), text.data(), text.size());
  if (fatal == RD_KAFKA_RESP_ERR__FENCED)
    return absl::UnavailableError("another owner has fenced this writer");
  if (fatal != RD_KAFKA_RESP_ERR_NO_ERROR) return ToStatus(fatal, text.data());
  if (!engine::IsTransient(failure)) return failure;
  for (const auto& [name, topic] : destinations_) {
    if (!topic.written) continue;
    absl::Status exists = client_->CheckExists(name, topic.partitions);
    if (absl::IsNotFound(exists)) return exists;
    if (!exists.ok()) break;
  }
  return delivery_.ok() ? failure : delivery_;
}

void Producer::OnDelivery(const rd_kafka_message_t& message) {
  if (message.err != RD_KAFKA_RESP_ERR_NO_ERROR) {
    delivery_.Update(Within(fmt::format("cannot write to {}", rd_kafka_topic_name(message.rkt)),
                            ToStatus(message.err)));
  } else if (message._private != nullptr) {
    *static_cast<int64_t*>(message._private) = std::max(message.offset, internal::kNoOffset);
  }
}

}  // namespace piste::kafka
