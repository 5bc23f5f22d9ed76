#pragma once

#include <absl/status/status.h>

#include <map>
#include <mutex>
#include <set>
#include <string>

#include "zookeeper/session.h"

namespace piste::zookeeper {

using Nodes = std::map<std::string, Session::Node>;  // By path.

// A copy of the nodes in some folders, which watches keep up to date. Any thread may call Touch,
// and one thread the rest.
class Mirror {
 public:
  // The folder is made if need be.
  void Follow(const std::string& folder);
  // A watch has fired.
  void Touch(const std::string& path);
  // Reads what has changed, or a batch of it. After an error, call Forget.
  absl::Status Refresh(Session& session);
  void Forget();

  const Nodes& nodes() const { return nodes_; }
  // Whether the last Refresh left just the nodes that stood together at one moment.
  bool whole() const { return whole_; }
  bool Doubts(const std::string& path);

 private:
  absl::Status ListFolders(Session& session);
  void TouchNew(const std::string& folder, const Session::Names& names);
  absl::Status ReadNodes(Session& session);

  std::set<std::string> folders_;
  std::set<std::string> made_;
  Nodes nodes_;
  bool whole_ = false;

  std::mutex mutex_;
  std::set<std::string> stale_;  // Folders and nodes.
};

}  // namespace piste::zookeeper
