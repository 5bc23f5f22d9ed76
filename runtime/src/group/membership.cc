#include "group/membership.h"

#include <algorithm>
#include <utility>

#include "errors.h"

namespace piste::group {
namespace {

using std::chrono::milliseconds;
using std::chrono::steady_clock;

constexpr int16_t kJoinGroupApiKey = 11;
constexpr int16_t kHeartbeatApiKey = 12;
constexpr int kHeartbeatsPerTimeout = 12;
// A death is noticed up to this long after the session timeout.
constexpr milliseconds kLongestPause(250);
constexpr milliseconds kFirstPause(4);
// For a roll call, which the destructor must wait for.
constexpr milliseconds kLeastPatience(1000);
constexpr milliseconds kMostPatience(2000);
// Beyond the session timeout. It also bounds the wait for the answer to a join.
constexpr milliseconds kLongestRebalance(10'000);

bool IsSignOfLife(int16_t api_key) {
  return api_key == kJoinGroupApiKey || api_key == kHeartbeatApiKey;
}

std::string Text(milliseconds duration) { return std::to_string(duration.count()); }

}  // namespace

absl::StatusOr<std::unique_ptr<Membership>> Membership::Open(kafka::Site& site, Terms terms,
                                                             Alarm& news) {
  std::unique_ptr<Membership> self(new Membership(std::move(terms), news));
  PISTE_RETURN_IF_ERROR(self->Join(site));
  self->thread_ = std::thread(&Membership::Run, self.get());
  return self;
}

Membership::~Membership() {
  stopping_ = true;
  alarm_.Ring();
  if (thread_.joinable()) thread_.join();
  if (events_ == nullptr) return;
  rd_kafka_queue_cb_event_enable(events_.get(), nullptr, nullptr);
  events_.reset();
  // A request to leave would wait behind the join, or for a coordinator that does not answer.
  if (rebalancing_ || answered_sign_.load() + terms_.session_timeout / 3 < steady_clock::now())
    client_->Abandon();
}

absl::Status Membership::Join(kafka::Site& site) {
  const milliseconds timeout = terms_.session_timeout;
  PISTE_ASSIGN_OR_RETURN(
      client_,
      kafka::Client::Open(
          site, {.type = RD_KAFKA_CONSUMER,
                 .fixed = {{"group.id", terms_.group},
                           {"client.id", terms_.process},
                           {"session.timeout.ms", Text(timeout)},
                           {"heartbeat.interval.ms", Text(timeout / kHeartbeatsPerTimeout)},
                           {"max.poll.interval.ms", Text(timeout + kLongestRebalance)},
                           {"partition.assignment.strategy", "range"},
                           {"enable.auto.commit", "false"},
                           {"enabled_events", std::to_string(RD_KAFKA_EVENT_REBALANCE)}},
                 .on_request = std::bind_front(&Membership::OnRequest, this),
                 .on_response = std::bind_front(&Membership::OnResponse, this)}));
  rd_kafka_poll_set_consumer(client_->get());
  events_.reset(rd_kafka_queue_get_consumer(client_->get()));
  rd_kafka_queue_cb_event_enable(
      events_.get(), [](rd_kafka_t*, void* alarm) { static_cast<Alarm*>(alarm)->Ring(); }, &alarm_);

  const kafka::PartitionList topics = kafka::NewPartitionList();
  rd_kafka_topic_partition_list_add(topics.get(), terms_.topic.c_str(), RD_KAFKA_PARTITION_UA);
  return kafka::ToStatus(rd_kafka_subscribe(client_->get(), topics.get()));
}

Roll Membership::roll() const {
  const std::lock_guard lock(mutex_);
  return roll_;
}

absl::Status Membership::failure() const {
  const std::lock_guard lock(mutex_);
  return failure_;
}

// Heartbeats stop with a join, and start again when the rebalance is over.
void Membership::OnRequest(int16_t api_key) {
  if (!IsSignOfLife(api_key)) return;
  const bool joining = api_key == kJoinGroupApiKey;
  last_sign_ = steady_clock::now();
  if (rebalancing_.exchange(joining) != joining) news_.Ring();
}

void Membership::OnResponse(int16_t api_key) {
  if (IsSignOfLife(api_key)) answered_sign_ = last_sign_.load();
}

void Membership::Run() {
  RollCall roll_call(*client_, terms_.group,
                     std::clamp(terms_.session_timeout / 3, kLeastPatience, kMostPatience));
  const milliseconds longest =
      std::min(kLongestPause, terms_.session_timeout / kHeartbeatsPerTimeout);
  milliseconds pause = kFirstPause;
  while (!stopping_) {
    ServeEvents();
    const absl::StatusOr<bool> listed = CallRoll(roll_call);
    if (absl::IsPermissionDenied(listed.status())) {
      Fail(Explain(RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED));
    } else if (!listed.ok() && roll_call.searching()) {
      continue;
    }
    // At the start, the roll is called often until it shows us.
    pause = listed.value_or(false) ? longest : std::min(pause * 3 / 2, longest);
    alarm_.Sleep(steady_clock::now() + pause);
  }
}

void Membership::ServeEvents() {
  while (const kafka::Event event{rd_kafka_queue_poll(events_.get(), 0)}) {
    const rd_kafka_resp_err_t code = rd_kafka_event_error(event.get());
    if (rd_kafka_event_type(event.get()) != RD_KAFKA_EVENT_REBALANCE) {
      Fail(Explain(code));
    } else if (code == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS) {
      rd_kafka_assign(client_->get(), kafka::NewPartitionList().get());
    } else {
      rd_kafka_assign(client_->get(), nullptr);
    }
  }
}

absl::StatusOr<bool> Membership::CallRoll(RollCall& roll_call) {
  // librdkafka does not show what a heartbeat's answer said. If a later roll has us, it was good.
  Roll roll{.asked = steady_clock::now(), .heard = answered_sign_};
  if (rebalancing_) roll.heard = roll.asked;
  PISTE_ASSIGN_OR_RETURN(const RollCall::Members members, roll_call.Ask());

  std::set<std::string> own_ids;
  bool unbroken = false;
  for (const auto& [id, process] : members) {
    roll.processes.insert(process);
    if (process == terms_.process) own_ids.insert(id);
    unbroken |= own_ids_.contains(id);
  }
  own_ids_ = std::move(own_ids);
  if (!own_ids_.empty()) roll.stay = unbroken ? stays_ : ++stays_;

  const std::lock_guard lock(mutex_);
  if (unbroken) roll.heard = std::max(roll.heard, roll_.heard);
  roll_ = std::move(roll);
  news_.Ring();
  return !own_ids_.empty();
}

// Gives no error for what librdkafka mends by itself.
absl::Status Membership::Explain(rd_kafka_resp_err_t code) const {
  switch (code) {
    case RD_KAFKA_RESP_ERR_INVALID_SESSION_TIMEOUT:
      return absl::FailedPreconditionError(fmt::format(
          "the brokers refuse a session timeout of {} ms. Set group.session_timeout between their "
          "group.min.session.timeout.ms (usually 6000) and group.max.session.timeout.ms",
          terms_.session_timeout.count()));
    case RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED:
      return absl::PermissionDeniedError(
          fmt::format("cannot join the consumer group {}. Grant Read on it", terms_.group));
    case RD_KAFKA_RESP_ERR_GROUP_MAX_SIZE_REACHED:
      return absl::FailedPreconditionError(
          fmt::format("the consumer group {} is full. Run fewer processes, or raise the brokers' "
                      "group.max.size",
                      terms_.group));
    case RD_KAFKA_RESP_ERR_INCONSISTENT_GROUP_PROTOCOL:
      return absl::FailedPreconditionError(fmt::format(
          "another program uses the consumer group {}. Stop it, or give this app another --name",
          terms_.group));
    default:
      return absl::OkStatus();
  }
}

void Membership::Fail(const absl::Status& status) {
  if (status.ok()) return;
  const std::lock_guard lock(mutex_);
  failure_.Update(status);
  news_.Ring();
}

}  // namespace piste::group
