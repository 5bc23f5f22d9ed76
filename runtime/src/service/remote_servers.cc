#include "service/remote_servers.h"

#include <absl/time/clock.h>
#include <unistd.h>

#include <utility>

#include "errors.h"
#include "host/names.h"
#include "service/brokers.h"
#include "service/ownership.h"

namespace piste::service {
namespace {

constexpr std::chrono::milliseconds kLongestWait(50);
constexpr std::chrono::seconds kLeaveWithin(3);

}  // namespace

absl::StatusOr<std::unique_ptr<RemoteServers>> RemoteServers::Open(const Settings& settings,
                                                                   engine::Report report) {
  Settings complete = settings;
  PISTE_ASSIGN_OR_RETURN(complete.kafka, FindBrokers(settings));
  // A command makes many short reads, one after another, and each waits out two empty fetches.
  complete.kafka.properties.emplace("fetch.wait.max.ms", "1");
  std::unique_ptr<RemoteServers> servers(new RemoteServers(std::move(complete), std::move(report)));
  PISTE_ASSIGN_OR_RETURN(servers->admin_, kafka::Admin::Open(servers->site_));
  return servers;
}

RemoteServers::RemoteServers(Settings settings, engine::Report report)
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
  PISTE_ASSIGN_OR_RETURN(const OwnershipKind kind, FindOwnership(settings_, app, *admin_));
  const OwnershipTerms terms{app, &site_, admin_.get(), report_, [this] { alarm_.Ring(); }};
  PISTE_ASSIGN_OR_RETURN(ownership_, OpenOwnership(kind, settings_, terms));
  return ownership_.get();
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

std::string RemoteServers::UniqueId() { return host::UniqueId(); }

engine::Member RemoteServers::self() { return {.host = host::HostName(), .pid = getpid()}; }

}  // namespace piste::service
