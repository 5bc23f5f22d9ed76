#pragma once

#include <absl/status/status.h>

#include <filesystem>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>

#include "engine/report.h"
#include "host/session_file.h"
#include "host/watcher.h"

namespace piste::host {

// Has our session ended as soon as this process dies, by a watcher or else by a successor, and does
// the same for the processes before us. Whatever fails here only leaves a session to its timeout.
// It lives on the thread that keeps the session.
class Will {
 public:
  // As the folder: nothing is left for a successor, but a watcher runs.
  static constexpr std::string_view kNowhere = "/dev/null";

  struct Terms {
    std::string_view kind;  // As given to Watcher::Serve.
    // Without one, the will does nothing.
    std::filesystem::path folder;
    // Tells which of the folder's sessions we can end. It is written to disk.
    std::string servers;
    // How the watcher reaches the servers. It stays in memory, so it may hold secrets.
    std::string directions;
    // Ends a predecessor's session. Unavailable leaves it to a later successor.
    std::function<absl::Status(const std::string& credentials, const std::stop_token&)> end;
  };

  Will(Terms terms, engine::Report report);

  // Call it before a session takes its first seat. It costs nothing to call it again.
  void Cover(const std::string& credentials);
  // The session is known to have ended.
  void Revoke();

 private:
  void EndPredecessors(const std::stop_token& stop) const;

  const Terms terms_;
  const engine::Report report_;
  std::string credentials_;
  std::unique_ptr<Watcher> watcher_;
  std::unique_ptr<SessionFile> file_;
  std::jthread successor_;
};

}  // namespace piste::host
