#pragma once

#include <absl/status/statusor.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <set>
#include <string>
#include <vector>

struct _zhandle;

namespace piste::zookeeper {

struct Options {
  // HOST:PORT,...[/chroot]
  std::string address;
  std::chrono::milliseconds session_timeout{};
  // USER:PASSWORD. If given, only its holders can change the nodes that we create.
  std::string digest;
};

// One ZooKeeper session. Paths are taken to be under the chroot, which need not exist. The calls
// block until they are answered or the connection is given up for lost, which is Unavailable.
class Session {
 public:
  enum class State { kConnecting, kConnected, kExpired };

  struct Node {
    std::string data;
    bool ours;  // It is ephemeral, and belongs to this session.
  };

  // `on_event` is called on another thread when the state or a watched node changes, with that
  // node's path or with none.
  static absl::StatusOr<std::unique_ptr<Session>> Open(const Options& options,
                                                       std::function<void(std::string)> on_event);
  // The same, but waits for the connection, and fails if there is none within seconds.
  static absl::StatusOr<std::unique_ptr<Session>> Connect(
      const Options& options, std::function<void(std::string)> on_event);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  // Ends the session, and with it its nodes, if it is connected.
  ~Session();

  State state() const;
  // As the server has granted it.
  std::chrono::milliseconds timeout() const;

  absl::Status Ping();
  // Creates the parents too. An error does not prove that the node was not created.
  absl::Status CreateEphemeral(const std::string& path, const std::string& data);
  absl::StatusOr<Node> Read(const std::string& path, bool watch);
  absl::StatusOr<std::vector<std::string>> Children(const std::string& path);
  absl::Status Delete(const std::string& path);

 private:
  Session(const Options& options, std::function<void(std::string)> on_event);
  bool Guards(const std::string& full_path) const;
  absl::Status GuardFolder(const std::string& full_path);
  int Create(const std::string& full_path, const std::string& data, int mode);

  std::string root_;
  bool protect_;
  std::set<std::string> guarded_folders_;
  std::function<void(std::string)> on_event_;
  _zhandle* handle_ = nullptr;
};

}  // namespace piste::zookeeper
