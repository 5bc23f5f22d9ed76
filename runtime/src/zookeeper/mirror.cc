#include "zookeeper/mirror.h"

#include <algorithm>
#include <utility>

#include "errors.h"

namespace piste::zookeeper {

void Mirror::Follow(const std::string& folder) {
  if (folders_.insert(folder).second) Touch(folder);
}

void Mirror::Touch(const std::string& path) {
  const std::lock_guard lock(mutex_);
  stale_.insert(path);
}

bool Mirror::Doubts(const std::string& path) {
  const std::lock_guard lock(mutex_);
  return stale_.contains(path);
}

void Mirror::Forget() {
  folders_.clear();
  made_.clear();
  nodes_.clear();
  whole_ = false;
  const std::lock_guard lock(mutex_);
  stale_.clear();
}

// A node that comes or goes fires its folder's watch, and that is reported before any later answer.
// So if no folder is in doubt after the last answer, nothing came or went while we read. Changes
// to data are not waited out, since they need never end.
absl::Status Mirror::Refresh(Session& session) {
  whole_ = true;
  PISTE_RETURN_IF_ERROR(ListFolders(session));
  PISTE_RETURN_IF_ERROR(ReadNodes(session));
  if (std::ranges::any_of(folders_, [&](const std::string& folder) { return Doubts(folder); }))
    whole_ = false;
  return absl::OkStatus();
}

absl::Status Mirror::ListFolders(Session& session) {
  Session::Names paths;
  for (const std::string& folder : folders_) {
    if (made_.insert(folder).second) PISTE_RETURN_IF_ERROR(session.MakeFolder(folder));
    const std::lock_guard lock(mutex_);
    if (stale_.erase(folder) > 0) paths.push_back(folder);
  }
  const auto lists = session.ListAll(paths, true);
  for (size_t i = 0; i < paths.size(); ++i) {
    if (!lists[i].ok()) return lists[i].status();
    TouchNew(paths[i], *lists[i]);
  }
  return absl::OkStatus();
}

// The nodes that have gone are told of by their own watches.
void Mirror::TouchNew(const std::string& folder, const Session::Names& names) {
  for (const std::string& name : names) {
    const std::string path = fmt::format("{}/{}", folder, name);
    if (!nodes_.contains(path)) Touch(path);
  }
}

absl::Status Mirror::ReadNodes(Session& session) {
  Session::Names paths;
  {
    const std::lock_guard lock(mutex_);
    for (const std::string& path : stale_) {
      if (folders_.contains(path.substr(0, path.rfind('/')))) paths.push_back(path);
    }
    if (paths.size() > kMaxBatch) {
      paths.resize(kMaxBatch);
      whole_ = false;
    }
    for (const std::string& path : paths) stale_.erase(path);
  }
  auto nodes = session.ReadAll(paths, true);
  for (size_t i = 0; i < paths.size(); ++i) {
    if (nodes[i].ok()) {
      nodes_[paths[i]] = *std::move(nodes[i]);
    } else if (absl::IsNotFound(nodes[i].status())) {
      nodes_.erase(paths[i]);
    } else {
      return nodes[i].status();
    }
  }
  return absl::OkStatus();
}

}  // namespace piste::zookeeper
