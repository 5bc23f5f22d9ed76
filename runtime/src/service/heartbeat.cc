#include "service/heartbeat.h"

#include <absl/strings/str_join.h>
#include <absl/time/clock.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "codec/json/document.h"
#include "engine/topic_names.h"
#include "errors.h"
#include "host/names.h"
#include "host/rerun.h"
#include "service/logging.h"
#include "service/planning/declarations.h"

namespace piste::service {
namespace {

using codec::json::Quoted;
using std::chrono::steady_clock;

std::string Describe(const Settings& settings, const engine::Plan& plan) {
  std::vector<std::string> processors;
  processors.reserve(plan.streams.size());
  for (const engine::Stream& stream : plan.streams)
    processors.push_back(Quoted(stream.wiring.name));
  const host::Role& role = host::OwnRole();
  return fmt::format(
      R"("app":{},"host":{},"pid":{},{}"processors":[{}],"interval_ms":{},"started":"{}")",
      Quoted(plan.app), Quoted(host::HostName()), getpid(),
      role.kind == host::Role::kWorker ? fmt::format(R"("worker":{},)", role.worker) : "",
      absl::StrJoin(processors, ","),
      settings.supervision.heartbeat_interval / std::chrono::milliseconds(1),
      TimeText(absl::Now()));
}

// A beat in a topic that the app reads or keeps would be taken for data.
bool IsInUse(const std::string& topic, const engine::Plan& plan) {
  const auto keeps = [&](const engine::Stream& stream) {
    return topic == stream.journal || topic == stream.dead_letters;
  };
  return plan.topics.contains(topic) || topic == engine::FleetName(plan.app) ||
         std::ranges::any_of(plan.elsewhere, keeps);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Heartbeat>> Heartbeat::Start(const Settings& settings,
                                                            const engine::Plan& plan,
                                                            kafka::Site& site, kafka::Admin& admin,
                                                            const engine::Report& report) {
  const std::string& topic = settings.supervision.heartbeat_topic;
  if (topic.empty()) return nullptr;
  if (IsInUse(topic, plan)) {
    return absl::InvalidArgumentError(
        fmt::format("the app uses {} for its records. Name another topic", topic));
  }
  const absl::StatusOr<engine::Topics> topics = admin.Describe({topic});
  if (!topics.ok()) return topics.status();
  PISTE_RETURN_IF_ERROR(CheckExists(topic, *topics));
  auto sender = kafka::Sender::Open(site, *topics, /*patience=*/{}, report);
  if (!sender.ok()) return sender.status();
  return std::unique_ptr<Heartbeat>(new Heartbeat(settings, plan, *std::move(sender), report));
}

Heartbeat::Heartbeat(const Settings& settings, const engine::Plan& plan,
                     std::unique_ptr<kafka::Sender> sender, engine::Report report)
    : options_(settings.supervision),
      report_(std::move(report)),
      key_(fmt::format("{}/{}/{}", plan.app, host::HostName(), getpid())),
      description_(Describe(settings, plan)),
      sender_(std::move(sender)),
      thread_([this](const std::stop_token& stop) { Run(stop); }) {}

Heartbeat::~Heartbeat() {
  quiet_ = true;
  thread_.request_stop();
  alarm_.Ring();
}

void Heartbeat::Run(const std::stop_token& stop) {
  engine::Time due = steady_clock::now();
  for (uint64_t sequence = 0; !stop.stop_requested(); ++sequence) {
    // Beats that piled up in an outage would tell nobody anything.
    if (!under_way_.exchange(true)) Beat(sequence);
    due = std::max(due + options_.heartbeat_interval, steady_clock::now());
    alarm_.Sleep(due);
  }
}

void Heartbeat::Beat(uint64_t sequence) {
  const std::string value = fmt::format(R"({{{},"time":"{}","sequence":{}}})", description_,
                                        TimeText(absl::Now()), sequence);
  const absl::Status sent =
      sender_->Send({.topic = options_.heartbeat_topic, .key = key_, .value = value},
                    [this](const absl::StatusOr<Delivery>& fate) { OnOutcome(fate.status()); });
  if (!sent.ok()) OnOutcome(sent);
}

void Heartbeat::OnOutcome(const absl::Status& outcome) {
  if (!quiet_.exchange(!outcome.ok()) && !outcome.ok())
    report_(Severity::kWarning, "the heartbeat is not getting through: " + Cause(outcome));
  under_way_ = false;
}

}  // namespace piste::service
