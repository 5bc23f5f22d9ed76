#include "zookeeper/session.h"

#define THREADED  // Or the header leaves out the synchronous calls.
#include <zookeeper/zookeeper.h>

#include <algorithm>
#include <array>
#include <span>
#include <thread>
#include <utility>

#include "errors.h"

namespace piste::zookeeper {
namespace {

constexpr std::chrono::seconds kConnectPatience(5);
constexpr size_t kMaxNodeBytes = size_t{64} << 10;

absl::Status ToStatus(int code, const std::string& path) {
  if (code == ZOK) return absl::OkStatus();
  const std::string text = fmt::format("ZooKeeper node {}: {}", path, zerror(code));
  switch (code) {
    case ZNONODE:
      return absl::NotFoundError(text);
    case ZNODEEXISTS:
      return absl::AlreadyExistsError(text);
    case ZNOAUTH:
    case ZAUTHFAILED:
    case ZINVALIDACL:
      return absl::PermissionDeniedError(text + ". Check the setting zookeeper.digest");
    case ZBADARGUMENTS:
    case ZNOCHILDRENFOREPHEMERALS:
      return absl::InvalidArgumentError(text + ". Check the path in --zookeeper");
    default:
      return absl::UnavailableError(text);
  }
}

std::string ParentOf(const std::string& path) { return path.substr(0, path.rfind('/')); }

// Anyone may see who owns what.
const ACL_vector& GuardedAcl() {
  static std::array<ACL, 2> entries{ZOO_CREATOR_ALL_ACL.data[0], ZOO_READ_ACL_UNSAFE.data[0]};
  static const ACL_vector acl{entries.size(), entries.data()};
  return acl;
}

}  // namespace

Session::Session(const Options& options, std::function<void(std::string)> on_event)
    : root_(options.address.substr(std::min(options.address.find('/'), options.address.size()))),
      protect_(!options.digest.empty()),
      on_event_(std::move(on_event)) {
  if (root_.ends_with('/')) root_.pop_back();
}

absl::StatusOr<std::unique_ptr<Session>> Session::Open(const Options& options,
                                                       std::function<void(std::string)> on_event) {
  static constexpr auto kWatcher = [](zhandle_t*, int, int, const char* path, void* context) {
    const auto* self = static_cast<Session*>(context);
    const std::string full = path != nullptr ? path : "";
    self->on_event_(full.substr(std::min(full.size(), self->root_.size())));
  };
  std::unique_ptr<Session> session(new Session(options, std::move(on_event)));
  const std::string servers = options.address.substr(0, options.address.find('/'));
  session->handle_ =
      zookeeper_init2(servers.c_str(), kWatcher, static_cast<int>(options.session_timeout.count()),
                      nullptr, session.get(), 0, [](const char*) {});
  if (session->handle_ == nullptr) {
    return absl::UnavailableError(
        fmt::format("cannot find ZooKeeper at {}. Give --zookeeper as HOST:PORT,...[/chroot], with "
                    "hosts that resolve",
                    servers));
  }
  // Or each turn of the client's loop would wait for a name server.
  zoo_set_servers_resolution_delay(session->handle_, -1);
  if (session->protect_) {
    zoo_add_auth(session->handle_, "digest", options.digest.data(),
                 static_cast<int>(options.digest.size()), nullptr, nullptr);
  }
  return session;
}

absl::StatusOr<std::unique_ptr<Session>> Session::Connect(
    const Options& options, std::function<void(std::string)> on_event) {
  absl::StatusOr<std::unique_ptr<Session>> session = Open(options, std::move(on_event));
  const auto deadline = std::chrono::steady_clock::now() + kConnectPatience;
  while (session.ok() && (*session)->state() != State::kConnected) {
    if (std::chrono::steady_clock::now() >= deadline) {
      return absl::UnavailableError(fmt::format(
          "cannot reach ZooKeeper at {}. Check --zookeeper, and that a quorum is running",
          options.address));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return session;
}

Session::~Session() {
  if (handle_ != nullptr) zookeeper_close(handle_);
}

Session::State Session::state() const {
  const int state = zoo_state(handle_);
  if (state == ZOO_CONNECTED_STATE) return State::kConnected;
  return state == ZOO_EXPIRED_SESSION_STATE || state == ZOO_AUTH_FAILED_STATE ? State::kExpired
                                                                              : State::kConnecting;
}

std::chrono::milliseconds Session::timeout() const {
  return std::chrono::milliseconds(zoo_recv_timeout(handle_));
}

absl::Status Session::Ping() {
  Stat stat{};
  const int code = zoo_exists(handle_, "/", 0, &stat);
  return code == ZNOAUTH ? absl::OkStatus() : ToStatus(code, "/");
}

absl::Status Session::CreateEphemeral(const std::string& path, const std::string& data) {
  const std::string full = root_ + path;
  PISTE_RETURN_IF_ERROR(GuardFolder(ParentOf(full)));
  return ToStatus(Create(full, data, ZOO_EPHEMERAL), full);
}

// The folders above the app's own are shared with other apps.
bool Session::Guards(const std::string& full_path) const {
  return protect_ && std::ranges::count(full_path, '/') > std::ranges::count(root_, '/') + 1;
}

// It is a folder's ACL that says who may delete a node, and a run without credentials may have made
// the folder.
absl::Status Session::GuardFolder(const std::string& full_path) {
  if (!Guards(full_path) || guarded_folders_.contains(full_path)) return absl::OkStatus();
  PISTE_RETURN_IF_ERROR(GuardFolder(ParentOf(full_path)));
  const int code = zoo_set_acl(handle_, full_path.c_str(), -1, &GuardedAcl());
  if (code == ZOK) guarded_folders_.insert(full_path);
  return code == ZNONODE ? absl::OkStatus() : ToStatus(code, full_path);
}

int Session::Create(const std::string& full_path, const std::string& data, int mode) {
  const ACL_vector& acl = Guards(full_path) ? GuardedAcl() : ZOO_OPEN_ACL_UNSAFE;
  const auto create = [&] {
    return zoo_create(handle_, full_path.c_str(), data.data(), static_cast<int>(data.size()), &acl,
                      mode, nullptr, 0);
  };
  if (const int code = create(); code != ZNONODE) return code;
  const int parent = Create(ParentOf(full_path), "", ZOO_PERSISTENT);
  return parent == ZOK || parent == ZNODEEXISTS ? create() : parent;
}

absl::StatusOr<Session::Node> Session::Read(const std::string& path, bool watch) {
  std::string data(kMaxNodeBytes, '\0');
  int size = static_cast<int>(data.size());
  Stat stat{};
  const std::string full = root_ + path;
  PISTE_RETURN_IF_ERROR(
      ToStatus(zoo_get(handle_, full.c_str(), watch ? 1 : 0, data.data(), &size, &stat), full));
  return Node{data.substr(0, std::max(size, 0)),
              stat.ephemeralOwner == zoo_client_id(handle_)->client_id};
}

absl::StatusOr<std::vector<std::string>> Session::Children(const std::string& path) {
  String_vector found{};
  const std::string full = root_ + path;
  PISTE_RETURN_IF_ERROR(ToStatus(zoo_get_children(handle_, full.c_str(), 0, &found), full));
  std::vector<std::string> children(found.data, found.data + found.count);
  deallocate_String_vector(&found);
  return children;
}

absl::Status Session::Delete(const std::string& path) {
  const std::string full = root_ + path;
  return ToStatus(zoo_delete(handle_, full.c_str(), -1), full);
}

}  // namespace piste::zookeeper
