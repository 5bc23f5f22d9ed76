#include "admin/remote_servers.h"

#include <absl/time/clock.h>
#include <unistd.h>

#include <utility>

#include "errors.h"
#include "group/group_ownership.h"
#include "host/names.h"
#include "service/brokers.h"
#include "zookeeper/ephemeral_ownership.h"

namespace piste::admin {
namespace {

constexpr std::chrono::milliseconds kLongestWait(50);
constexpr std::chrono::seconds kLeaveWithin(3);

}  // namespace

absl::StatusOr<std::unique_ptr<RemoteServers>> RemoteServers::Open(
    const service::Settings& settings, engine::Report report) {
  service::Settings complete = settings;
  PISTE_ASSIGN_OR_RETURN(complete.kafka, service::FindBrokers(settings));
  std::unique_ptr<RemoteServers> servers(new RemoteServers(std::move(complete), std::move(report)));
  auto admin = kafka::Admin::Open(servers->site_);
  if (!admin.ok()) return admin.status();
  servers->admin_ = *std::move(admin);
  return servers;
}

RemoteServers::RemoteServers(service::Settings settings, engine::Report report)
    : settings_(std::move(settings)), report_(std::move(report)), site_(settings_.kafka, report_) {}

RemoteServers::~RemoteServers() {
  if (ownership_ != nullptr) ownership_->Close(now() + kLeaveWithin).IgnoreError();
  site_.Close();
}

absl::StatusOr<std::shared_ptr<engine::Log>> RemoteServers::OpenLog(const engine::Plan& plan) {
  auto opened = kafka::KafkaLog::Open(site_, *admin_, plan, [this] { alarm_.Ring(); });
  if (!opened.ok()) return opened.status();
  std::shared_ptr<kafka::KafkaLog> log = *std::move(opened);
  logs_.push_back(log);
  return log;
}

absl::StatusOr<engine::Ownership*> RemoteServers::Join(const std::string& app) {
  if (ownership_ != nullptr) return ownership_.get();
  const absl::StatusOr<bool> through_kafka = IsOwnedThroughKafka(app);
  if (!through_kafka.ok()) return through_kafka.status();
  const auto keep = [&](auto opened) -> absl::StatusOr<engine::Ownership*> {
    if (!opened.ok()) return opened.status();
    ownership_ = *std::move(opened);
    return ownership_.get();
  };
  const auto wake = [this] { alarm_.Ring(); };
  if (!*through_kafka)
    return keep(zookeeper::EphemeralOwnership::Open(settings_.zookeeper, app, report_, wake));
  return keep(group::GroupOwnership::Open(site_, *admin_, app, settings_.group_session_timeout,
                                          report_, wake));
}

// The fleet topic stays when an app moves to ZooKeeper, so members there count for more.
absl::StatusOr<bool> RemoteServers::IsOwnedThroughKafka(const std::string& app) {
  if (settings_.owned_through_kafka) return true;
  const absl::StatusOr<engine::Topics> fleet_topic = admin_->Describe({app + ".fleet"});
  if (!fleet_topic.ok()) return fleet_topic.status();
  if (settings_.zookeeper.address.empty()) {
    if (!fleet_topic->empty()) return true;
    return absl::InvalidArgumentError(
        "no ZooKeeper is named. Give the app's --zookeeper HOST:PORT or ZOOKEEPER_SERVERS, or its "
        "--set ownership=kafka");
  }
  if (fleet_topic->empty()) return false;
  const auto session = zookeeper::Session::Connect(settings_.zookeeper, [](const std::string&) {});
  if (!session.ok()) return session.status();
  const auto members = (*session)->Children(zookeeper::Layout(app).members_folder());
  if (!members.ok() && !absl::IsNotFound(members.status())) return members.status();
  return !members.ok() || members->empty();
}

absl::Status RemoteServers::Wait() {
  bool news = false;
  for (const std::weak_ptr<kafka::KafkaLog>& weak : logs_) {
    if (const auto log = weak.lock()) news |= log->Poll(/*inputs_too=*/false);
  }
  if (!news) alarm_.Sleep(now() + kLongestWait);
  return ownership_ != nullptr ? ownership_->failure() : absl::OkStatus();
}

int64_t RemoteServers::wall_ms() { return absl::ToUnixMillis(absl::Now()); }

std::string RemoteServers::UniqueId() { return host::RandomName() + host::RandomName(); }

engine::Member RemoteServers::self() { return {.host = host::HostName(), .pid = getpid()}; }

}  // namespace piste::admin
