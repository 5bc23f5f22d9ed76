#include "host/will.h"

#include <utility>

#include "errors.h"

namespace piste::host {

using engine::Severity;

Will::Will(Terms terms, engine::Report report)
    : terms_(std::move(terms)), report_(std::move(report)) {
  if (terms_.folder.empty()) return;
  if (terms_.folder != kNowhere)
    successor_ = std::jthread([this](const std::stop_token& stop) { EndPredecessors(stop); });
  auto watcher = Watcher::Start(terms_.kind, terms_.directions);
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

void Will::Cover(const std::string& credentials) {
  if (terms_.folder.empty() || std::exchange(credentials_, credentials) == credentials) return;
  if (watcher_ != nullptr) watcher_->Entrust(credentials);
  if (terms_.folder == kNowhere) return;
  file_.reset();
  auto file = SessionFile::Write(terms_.folder, terms_.servers, credentials);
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
  EndSessionsOfTheDead(terms_.folder, terms_.servers, [&](const std::string& credentials) {
    const absl::Status ended = terms_.end(credentials, stop);
    if (ended.ok())
      report_(Severity::kInfo, "ended the session of a process that died on this host");
    return !absl::IsUnavailable(ended);
  });
}

}  // namespace piste::host
