// The half of Sender that serves delivery reports.
#include <algorithm>
#include <utility>

#include "errors.h"
#include "kafka/sender.h"

namespace piste::kafka {
namespace {

using std::chrono::steady_clock;

constexpr int kHurryMs = 10;
constexpr std::chrono::milliseconds kPurgePatience(200);
constexpr std::chrono::seconds kLogLossesEvery(10);

}  // namespace

// librdkafka takes one lock both to queue a record and to free it. A busy sender that serves the
// reports itself has nobody to contend with. It may not while any of them is for a callback.
bool Sender::Help(int wait_ms) {
  if (closing_ || callbacks_due_ > 0 || helping_.exchange(true)) return false;
  const bool may = callbacks_due_ == 0;
  if (may) {
    helped_ = true;
    client_->Serve(wait_ms);
  }
  helping_ = false;
  helping_.notify_all();
  NotifyServed();
  return may;
}

void Sender::NotifyServed() {
  const std::lock_guard lock(mutex_);
  served_.notify_all();
}

void Sender::Serve() {
  while (!closing_) ServeOnce(flushing_);
  Finish();
  if (const absl::Status lost = Lost(); !lost.ok()) report_(engine::Severity::kError, Cause(lost));
  const std::lock_guard lock(mutex_);
  closed_ = true;
  served_.notify_all();
}

void Sender::ServeOnce(bool hurry) {
  // A flush overrides linger.ms.
  if (hurry && unsettled() > 0) {
    rd_kafka_flush(client_->get(), kHurryMs);
  } else if (helped_.exchange(false)) {
    std::this_thread::sleep_for(std::chrono::milliseconds(kStandBackMs));
  } else {
    client_->Serve(hurry ? 1 : kPollMs);
  }
  tickets_.FreeUsed();
  LogLoss();
  NotifyServed();
}

void Sender::ServeWhileAnswered(engine::Duration patience) {
  auto deadline = steady_clock::now() + patience;
  while (unsettled() > 0 && steady_clock::now() < deadline) {
    ServeOnce(true);
    if (acknowledged_.exchange(false)) deadline = steady_clock::now() + patience;
  }
}

void Sender::Finish() {
  ServeWhileAnswered(patience_);
  if (unsettled() == 0) return;
  rd_kafka_purge(client_->get(), RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT |
                                     RD_KAFKA_PURGE_F_NON_BLOCKING);
  ServeWhileAnswered(kPurgePatience);
  const absl::Status abandoned = InDoubt(Explain(RD_KAFKA_RESP_ERR__PURGE_INFLIGHT));
  for (Ticket* ticket : tickets_.Unused()) Settle(*ticket, abandoned);
  if (const uint64_t rest = unsettled(); rest > 0) Lose(abandoned, rest);
}

void Sender::OnReport(const rd_kafka_message_t& message) {
  Ticket& ticket = *static_cast<Ticket*>(message._private);
  if (message.err == RD_KAFKA_RESP_ERR_NO_ERROR) {
    acknowledged_.store(true, std::memory_order_relaxed);
    return Settle(ticket,
                  Delivery{message.partition, std::max(message.offset, internal::kNoOffset)});
  }
  const absl::Status failure =
      engine::CannotSend(rd_kafka_topic_name(message.rkt), Explain(message.err));
  const bool unwritten = rd_kafka_message_status(&message) == RD_KAFKA_MSG_STATUS_NOT_PERSISTED;
  Settle(ticket, unwritten ? failure : InDoubt(failure));
}

void Sender::Settle(Ticket& ticket, const absl::StatusOr<Delivery>& outcome) {
  if (ticket.on_delivery) {
    const absl::Status thrown = engine::Tell(std::exchange(ticket.on_delivery, nullptr), outcome);
    if (!thrown.ok()) report_(engine::Severity::kError, Cause(thrown));
    if (!thrown.ok() && !outcome.ok()) Lose(outcome.status(), 1);
    bulk_ -= ticket.bulk;
    --callbacks_due_;
  } else if (!outcome.ok()) {
    Lose(outcome.status(), 1);
  }
  ++ticket.round->settled;
}

void Sender::Lose(const absl::Status& cause, uint64_t records) {
  std::unique_lock lock(mutex_);
  losses_.Add(cause, records);
  if (steady_clock::now() < quiet_until_) return;
  quiet_until_ = steady_clock::now() + kLogLossesEvery;
  unlogged_ = cause;
  lock.unlock();
  // A helping thread is in the middle of a send, and the user's log may send too.
  if (on_own_thread()) LogLoss();
}

void Sender::LogLoss() {
  std::unique_lock lock(mutex_);
  const absl::Status cause = std::exchange(unlogged_, absl::OkStatus());
  lock.unlock();
  if (!cause.ok()) report_(engine::Severity::kError, Cause(cause));
}

absl::Status Sender::Lost() {
  const std::lock_guard lock(mutex_);
  return losses_.status();
}

absl::Status Sender::Explain(rd_kafka_resp_err_t code) const {
  if (std::array<char, 512> text{}; rd_kafka_fatal_error(client_->get(), text.data(), text.size()))
    return absl::FailedPreconditionError(
        fmt::format("this Producer can send no more, so make a new one: {}", text.data()));
  const std::string complaint = site_.last_complaint();
  const std::string hint = complaint.empty() ? "" : fmt::format(" ({})", complaint);
  switch (code) {
    case RD_KAFKA_RESP_ERR__QUEUE_FULL:
      return closing_ ? engine::OutletClosed()
                      : absl::ResourceExhaustedError(
                            "the queue is full, and a callback cannot wait for room");
    case RD_KAFKA_RESP_ERR__MSG_TIMED_OUT:
      return absl::UnavailableError("no broker took it within kafka.message.timeout.ms" + hint);
    case RD_KAFKA_RESP_ERR__PURGE_QUEUE:
    case RD_KAFKA_RESP_ERR__PURGE_INFLIGHT:
      return absl::UnavailableError(
          "the Producer was closed, and no broker answered within shutdown.timeout" + hint);
    case RD_KAFKA_RESP_ERR__DESTROY:  // Of a partition that has left the metadata.
    case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
    case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION:
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
      return absl::NotFoundError("the topic has been deleted, or has no such partition");
    default:
      return ToStatus(code);
  }
}

absl::Status Sender::InDoubt(const absl::Status& failure) {
  return absl::DeadlineExceededError(Cause(failure) + ". It may have been written all the same");
}

}  // namespace piste::kafka
