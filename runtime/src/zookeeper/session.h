#pragma once

#include <absl/status/statusor.h>

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

struct _zhandle;

namespace piste::zookeeper {

// How many requests a caller sends at once. The lease is renewed between batches.
inline constexpr size_t kMaxBatch = 1024;

struct Options {
  // HOST:PORT,...[/chroot]
  std::string address;
  std::chrono::milliseconds session_timeout{};
  // USER:PASSWORD. If given, only its holders can change the nodes that we create.
  std::string digest;
  // Where the app's processes on this host keep their sessions' credentials. If it is empty, a dead
  // process's session is left to time out, and no watcher runs.
  std::filesystem::path sessions_folder;

  std::string servers() const { return address.substr(0, address.find('/')); }
};

// One ZooKeeper session. Paths are taken to be under the chroot, which need not exist. The calls
// block until they are answered or the connection is given up for lost, which is Unavailable.
class Session {
 public:
  enum class State { kConnecting, kConnected, kExpired };

  struct Node {
    std::string data;
    bool ours;        // It is ephemeral, and belongs to this session.
    int64_t created;  // Tells it from earlier nodes at its path.
  };

  struct Write {
    enum class Kind { kCreateEphemeral, kSet, kDelete };

    Kind kind;
    std::string path;
    std::string data;
  };

  using Names = std::vector<std::string>;

  // `on_event` is called on another thread when the state or a watched node changes, with that
  // node's path or with none.
  static absl::StatusOr<std::unique_ptr<Session>> Open(const Options& options,
                                                       std::function<void(std::string)> on_event);
  // The same, but waits for the connection, and fails if there is none within seconds.
  static absl::StatusOr<std::unique_ptr<Session>> Connect(
      const Options& options, std::function<void(std::string)> on_event);
  // Ends another's session, whose process must be dead. NotFound if there is no such session.
  static absl::Status End(const std::string& servers, const std::string& credentials,
                          const std::stop_token& stop);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  State state() const;
  // The server has ended it for its credentials, as it would any other.
  bool refused() const;
  // As the server has granted it.
  std::chrono::milliseconds timeout() const;
  // A secret, for End. It is known once the session has been connected.
  std::string credentials() const;

  absl::Status Ping();
  // With its parents. It may exist already.
  absl::Status MakeFolder(const std::string& path);

  // These send all their requests at once, and give a result for each.
  std::vector<absl::StatusOr<Node>> ReadAll(const Names& paths, bool watch);
  std::vector<absl::StatusOr<Names>> ListAll(const Names& paths, bool watch);
  // An error does not prove that nothing was written.
  std::vector<absl::Status> WriteAll(const std::vector<Write>& writes);

  absl::StatusOr<Node> Read(const std::string& path);
  absl::StatusOr<Names> Children(const std::string& path);
  // Makes its folder too.
  absl::Status CreateEphemeral(const std::string& path, const std::string& data);
  absl::Status Delete(const std::string& path);

 private:
  // Ends the session, and with it its nodes, if it is connected.
  struct Closer {
    void operator()(_zhandle* handle) const;
  };

  Session(const Options& options, std::function<void(std::string)> on_event);
  // With no credentials, the session is a new one.
  absl::Status Dial(const Options& options, const std::string& credentials);
  // Gives up within seconds.
  State AwaitConnection(const std::stop_token& stop) const;
  bool Guards(const std::string& full_path) const;
  absl::Status GuardFolder(const std::string& full_path);
  int CreateFolder(const std::string& full_path);

  std::string root_;
  bool protect_;
  std::function<void(std::string)> on_event_;
  // Last, since its threads call `on_event_` until it is closed.
  std::unique_ptr<_zhandle, Closer> handle_;
};

}  // namespace piste::zookeeper
