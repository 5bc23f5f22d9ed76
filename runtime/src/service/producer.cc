#include <piste/producer.h>

#include <absl/time/clock.h>

#include <algorithm>
#include <iostream>

#include "errors.h"
#include "host/names.h"
#include "kafka/admin.h"
#include "kafka/sender.h"
#include "service/logging.h"
#include "service/planning/blueprint.h"
#include "service/planning/declarations.h"
#include "service/settings/flags.h"

namespace piste {

Producer::Producer(std::string_view name, int argc, const char* const* argv)
    : Producer(name, std::vector<std::string>(argv + std::min(argc, 1), argv + argc)) {}

Producer::Producer(std::string_view name, const std::vector<std::string>& flags) : App(name) {
  blueprint().mistake =
      service::Configure(service::Program::kClient, flags, blueprint().settings, blueprint().help);
}

Producer::Producer(std::string_view name) : App(name) {}

// While the members are whole, since a last callback may call SendAsync.
Producer::~Producer() { Close().IgnoreError(); }

absl::Status Producer::Start() {
  if (outlet_ != nullptr) return absl::FailedPreconditionError("a Producer starts only once");
  std::cout << blueprint().help;
  PISTE_RETURN_IF_ERROR(service::CheckDeclarations(blueprint()));
  engine::Plan plan;
  plan.registered = blueprint().wiring.topics;
  plan.events = blueprint().wiring.events;
  PISTE_RETURN_IF_ERROR(service::PrepareToWrite(plan));
  std::vector<std::string> names;
  names.reserve(plan.registered.size());
  for (const auto& topic : plan.registered) names.push_back(topic->name);
  if (names.empty())
    return absl::InvalidArgumentError("the Producer has no topic. Register one before Start");
  auto outlet = Connect(names);
  if (!outlet.ok()) return outlet.status();
  for (const auto& topic : plan.registered) topics_.push_back(topic.get());
  outlet_ = *std::move(outlet);
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<engine::Outlet>> Producer::Connect(
    const std::vector<std::string>& topics) {
  const service::Settings& settings = blueprint().settings;
  if (settings.kafka.brokers.empty()) return kafka::NoBrokers();
  const absl::StatusOr<engine::Report> log = service::OpenLog(settings);
  if (!log.ok()) return log.status();
  site_ = std::make_unique<kafka::Site>(settings.kafka, *log);
  const auto admin = kafka::Admin::Open(*site_);
  if (!admin.ok()) return admin.status();
  const absl::StatusOr<engine::Topics> facts = (*admin)->Describe(topics);
  if (!facts.ok()) return facts.status();
  for (const std::string& topic : topics)
    PISTE_RETURN_IF_ERROR(service::CheckExists(topic, *facts));
  auto sender = kafka::Sender::Open(*site_, *facts, settings.shutdown_timeout, *log);
  if (!sender.ok()) return sender.status();
  site_->Announce();
  return std::unique_ptr<engine::Outlet>(*std::move(sender));
}

Producer::Buffers& Producer::ThreadBuffers() {
  thread_local Buffers buffers;
  return buffers;
}

absl::Time Producer::now() const { return absl::Now(); }

Producer::Encoded Producer::Encode(const internal::RegisteredEvents& events,
                                   const internal::OutgoingEvent& event,
                                   const PublishOptions& options) {
  const internal::RegisteredTopic* topic = events.topics[event.index].get();
  if (events.codec == nullptr) return {topic, {}, {}, &options, blueprint().mistake};
  static const std::string& host = *new std::string(host::HostName());
  internal::EventRecord& record = internal::EventRecord::OfThisThread();
  absl::Status status = events.codec->Encode(
      event, {internal::RandomEventId(), now(), blueprint().settings.name, host}, options, record);
  if (!status.ok()) return {topic, {}, {}, &options, std::move(status)};
  return {topic, record.key, record.value, &record.options};
}

absl::Status Producer::Address(const Encoded& encoded, engine::Outgoing& record) const {
  const internal::RegisteredTopic& topic = *encoded.topic;
  if (topic.index >= topics_.size() || topics_[topic.index] != &topic) {
    return engine::CannotSend(
        topic.name,
        absl::FailedPreconditionError(
            outlet_ == nullptr ? "the Producer has not been started"
                               : "it was not registered with this Producer before Start"));
  }
  if (!encoded.status.ok()) return engine::CannotSend(topic.name, encoded.status);
  record = {topic.name, encoded.key, encoded.value, encoded.options->headers};
  if (encoded.options->timestamp)
    record.timestamp_ms = absl::ToUnixMillis(*encoded.options->timestamp);
  return absl::OkStatus();
}

absl::Status Producer::Queue(const Encoded& encoded, OnDelivery on_delivery) {
  engine::Outgoing record;
  PISTE_RETURN_IF_ERROR(Address(encoded, record));
  return outlet_->Send(record, std::move(on_delivery));
}

absl::StatusOr<Delivery> Producer::SendAndWait(const Encoded& encoded) {
  engine::Outgoing record;
  PISTE_RETURN_IF_ERROR(Address(encoded, record));
  return outlet_->SendAndWait(record);
}

absl::Status Producer::Flush() { return outlet_ != nullptr ? outlet_->Flush() : absl::OkStatus(); }

absl::Status Producer::Close() { return outlet_ != nullptr ? outlet_->Close() : absl::OkStatus(); }

}  // namespace piste
