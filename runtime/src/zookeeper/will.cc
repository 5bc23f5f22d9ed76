#include "zookeeper/will.h"

#include <utility>

#include "errors.h"

namespace piste::zookeeper {
namespace {

using engine::Severity;

constexpr std::string_view kKind = "ZooKeeper";

[[gnu::constructor(101)]] void ServeIfWatcher() {
  host::Watcher::Serve(kKind, [](const std::string& servers, const std::string& credentials) {
    Session::End(servers, credentials, {}).IgnoreError();
  });
}

}  // namespace

Will::Will(const Options& options, engine::Report report)
    : folder_(options.sessions_folder), servers_(options.servers()), report_(std::move(report)) {
  if (folder_.empty()) return;
  successor_ = std::jthread([this](const std::stop_token& stop) { EndPredecessors(stop); });
  auto watcher = host::Watcher::Start(kKind, servers_);
  if (watcher.ok()) {
    watcher_ = *std::move(watcher);
  } else {
    report_(
        Severity::kInfo,
        fmt::format("no watcher runs: {}. If this process dies, its partitions stay taken until "
                    "it is restarted or its session times out",
                    Cause(watcher.status())));
  }
}

void Will::Cover(const Session& session) {
  const std::string credentials = session.credentials();
  if (folder_.empty() || std::exchange(credentials_, credentials) == credentials) return;
  if (watcher_ != nullptr) watcher_->Entrust(credentials);
  file_.reset();
  auto file = host::SessionFile::Write(folder_, servers_, credentials);
  if (file.ok()) {
    file_ = *std::move(file);
  } else {
    report_(Severity::kWarning,
            fmt::format("a restart after a crash may wait for the session timeout: {}",
                        Cause(file.status())));
  }
}

void Will::Revoke() {
  if (watcher_ != nullptr) watcher_->Entrust("");
  file_.reset();
}

void Will::EndPredecessors(const std::stop_token& stop) const {
  host::EndSessionsOfTheDead(folder_, servers_, [&](const std::string& credentials) {
    const absl::Status ended = Session::End(servers_, credentials, stop);
    if (ended.ok())
      report_(Severity::kInfo, "ended the session of a process that died on this host");
    return !absl::IsUnavailable(ended);
  });
}

}  // namespace piste::zookeeper
