#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <thread>

#include "engine/plan.h"
#include "host/session_file.h"
#include "host/watcher.h"
#include "zookeeper/session.h"

namespace piste::zookeeper {

// Has our session ended as soon as this process dies, by a watcher or else by a successor, and does
// the same for the processes before us. Whatever fails here only leaves a session to its timeout.
// It lives on the thread that keeps the session.
class Will {
 public:
  // Does nothing if the options have no sessions_folder.
  Will(const Options& options, engine::Report report);

  // Call it before a session makes its first node. It costs nothing to call it again.
  void Cover(const Session& session);
  // The session is known to have ended.
  void Revoke();

 private:
  void EndPredecessors(const std::stop_token& stop) const;

  const std::filesystem::path folder_;
  const std::string servers_;
  const engine::Report report_;
  std::string credentials_;
  std::unique_ptr<host::Watcher> watcher_;
  std::unique_ptr<host::SessionFile> file_;
  std::jthread successor_;
};

}  // namespace piste::zookeeper
