#include "zookeeper/session.h"

#include <algorithm>
#include <array>
#include <thread>
#include <utility>

#include "errors.h"
#include "zookeeper/pipeline.h"

namespace piste::zookeeper {
namespace {

constexpr std::chrono::seconds kConnectPatience(5);
// Connecting renews a session, for this long should its end then go astray.
constexpr std::chrono::seconds kTimeoutWhileEnding(2);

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

absl::Status Unreachable(const std::string& address) {
  return absl::UnavailableError(fmt::format(
      "cannot reach ZooKeeper at {}. Check --zookeeper, and that a quorum is running", address));
}

std::string ParentOf(const std::string& path) { return path.substr(0, path.rfind('/')); }

// Anyone may see who owns what.
const ACL_vector& Acl(bool guarded) {
  static std::array<ACL, 2> entries{ZOO_CREATOR_ALL_ACL.data[0], ZOO_READ_ACL_UNSAFE.data[0]};
  static const ACL_vector acl{entries.size(), entries.data()};
  return guarded ? acl : ZOO_OPEN_ACL_UNSAFE;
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
  std::unique_ptr<Session> session(new Session(options, std::move(on_event)));
  PISTE_RETURN_IF_ERROR(session->Dial(options, ""));
  return session;
}

absl::StatusOr<std::unique_ptr<Session>> Session::Connect(
    const Options& options, std::function<void(std::string)> on_event) {
  absl::StatusOr<std::unique_ptr<Session>> session = Open(options, std::move(on_event));
  if (session.ok() && (*session)->AwaitConnection({}) != State::kConnected)
    return Unreachable(options.address);
  return session;
}

absl::Status Session::End(const std::string& servers, const std::string& credentials,
                          const std::stop_token& stop) {
  if (credentials.size() != sizeof(clientid_t)) return absl::NotFoundError("no credentials");
  const Options options{servers, kTimeoutWhileEnding};
  Session session(options, [](const std::string&) {});
  PISTE_RETURN_IF_ERROR(session.Dial(options, credentials));
  const State state = session.AwaitConnection(stop);
  if (state == State::kConnecting) return Unreachable(servers);
  return state == State::kConnected ? absl::OkStatus() : absl::NotFoundError("no such session");
}

absl::Status Session::Dial(const Options& options, const std::string& credentials) {
  static constexpr auto kWatcher = [](zhandle_t*, int, int, const char* path, void* context) {
    const auto* self = static_cast<Session*>(context);
    const std::string full = path != nullptr ? path : "";
    self->on_event_(full.substr(std::min(full.size(), self->root_.size())));
  };
  clientid_t id{};
  credentials.copy(reinterpret_cast<char*>(&id), sizeof(id));
  handle_.reset(zookeeper_init2(options.servers().c_str(), kWatcher,
                                static_cast<int>(options.session_timeout.count()), &id, this, 0,
                                [](const char*) {}));
  if (handle_ == nullptr) {
    return absl::UnavailableError(
        fmt::format("cannot find ZooKeeper at {}. Give --zookeeper as HOST:PORT,...[/chroot], with "
                    "hosts that resolve",
                    options.servers()));
  }
  // Or each turn of the client's loop would wait for a name server.
  zoo_set_servers_resolution_delay(handle_.get(), -1);
  if (protect_) {
    zoo_add_auth(handle_.get(), "digest", options.digest.data(),
                 static_cast<int>(options.digest.size()), nullptr, nullptr);
  }
  return absl::OkStatus();
}

Session::State Session::AwaitConnection(const std::stop_token& stop) const {
  const auto deadline = std::chrono::steady_clock::now() + kConnectPatience;
  while (state() == State::kConnecting && !stop.stop_requested() &&
         std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return state();
}

void Session::Closer::operator()(_zhandle* handle) const { zookeeper_close(handle); }

Session::State Session::state() const {
  const int state = zoo_state(handle_.get());
  if (state == ZOO_CONNECTED_STATE) return State::kConnected;
  return state == ZOO_EXPIRED_SESSION_STATE || state == ZOO_AUTH_FAILED_STATE ? State::kExpired
                                                                              : State::kConnecting;
}

bool Session::refused() const { return zoo_state(handle_.get()) == ZOO_AUTH_FAILED_STATE; }

std::chrono::milliseconds Session::timeout() const {
  return std::chrono::milliseconds(zoo_recv_timeout(handle_.get()));
}

std::string Session::credentials() const {
  return {reinterpret_cast<const char*>(zoo_client_id(handle_.get())), sizeof(clientid_t)};
}

absl::Status Session::Ping() {
  Stat stat{};
  const int code = zoo_exists(handle_.get(), "/", 0, &stat);
  return code == ZNOAUTH ? absl::OkStatus() : ToStatus(code, "/");
}

absl::Status Session::MakeFolder(const std::string& path) {
  const std::string full = root_ + path;
  PISTE_RETURN_IF_ERROR(GuardFolder(full));
  return ToStatus(CreateFolder(full), full);
}

// The folders above the app's own are shared with other apps.
bool Session::Guards(const std::string& full_path) const {
  return protect_ && std::ranges::count(full_path, '/') > std::ranges::count(root_, '/') + 1;
}

// It is a folder's ACL that says who may delete a node, and a run without credentials may have made
// the folder.
absl::Status Session::GuardFolder(const std::string& full_path) {
  if (!Guards(full_path)) return absl::OkStatus();
  PISTE_RETURN_IF_ERROR(GuardFolder(ParentOf(full_path)));
  const int code = zoo_set_acl(handle_.get(), full_path.c_str(), -1, &Acl(true));
  return code == ZNONODE ? absl::OkStatus() : ToStatus(code, full_path);
}

int Session::CreateFolder(const std::string& full_path) {
  // Looking first needs no right to write in the parent.
  Stat stat{};
  int code = full_path.empty() ? ZOK : zoo_exists(handle_.get(), full_path.c_str(), 0, &stat);
  if (code != ZNONODE) return code == ZNOAUTH ? ZOK : code;
  code = CreateFolder(ParentOf(full_path));
  if (code != ZOK) return code;
  code = zoo_create(handle_.get(), full_path.c_str(), "", 0, &Acl(Guards(full_path)),
                    ZOO_PERSISTENT, nullptr, 0);
  return code == ZNODEEXISTS ? ZOK : code;
}

std::vector<absl::StatusOr<Session::Node>> Session::ReadAll(const Names& paths, bool watch) {
  Pipeline pipeline(handle_.get());
  for (const std::string& path : paths) pipeline.Get(root_ + path, watch);
  std::vector<absl::StatusOr<Node>> nodes;
  for (Pipeline::Answer& answer : pipeline.Finish()) {
    if (answer.code != ZOK) {
      nodes.emplace_back(ToStatus(answer.code, root_ + paths[nodes.size()]));
      continue;
    }
    const bool ours = answer.stat.ephemeralOwner == zoo_client_id(handle_.get())->client_id;
    nodes.emplace_back(Node{std::move(answer.data), ours, answer.stat.czxid});
  }
  return nodes;
}

std::vector<absl::StatusOr<Session::Names>> Session::ListAll(const Names& paths, bool watch) {
  Pipeline pipeline(handle_.get());
  for (const std::string& path : paths) pipeline.List(root_ + path, watch);
  std::vector<absl::StatusOr<Names>> lists;
  for (Pipeline::Answer& answer : pipeline.Finish()) {
    if (answer.code == ZOK) {
      lists.emplace_back(std::move(answer.children));
    } else {
      lists.emplace_back(ToStatus(answer.code, root_ + paths[lists.size()]));
    }
  }
  return lists;
}

std::vector<absl::Status> Session::WriteAll(const std::vector<Write>& writes) {
  Pipeline pipeline(handle_.get());
  for (const auto& [kind, path, data] : writes) {
    const std::string full = root_ + path;
    switch (kind) {
      case Write::Kind::kCreateEphemeral:
        pipeline.Create(full, data, Acl(Guards(full)), ZOO_EPHEMERAL);
        break;
      case Write::Kind::kSet:
        pipeline.Set(full, data);
        break;
      case Write::Kind::kDelete:
        pipeline.Delete(full);
    }
  }
  std::vector<absl::Status> results;
  results.reserve(writes.size());
  for (const Pipeline::Answer& answer : pipeline.Finish())
    results.push_back(ToStatus(answer.code, root_ + writes[results.size()].path));
  return results;
}

absl::StatusOr<Session::Node> Session::Read(const std::string& path) {
  return ReadAll({path}, false).front();
}

absl::StatusOr<Session::Names> Session::Children(const std::string& path) {
  return ListAll({path}, false).front();
}

absl::Status Session::CreateEphemeral(const std::string& path, const std::string& data) {
  PISTE_RETURN_IF_ERROR(MakeFolder(ParentOf(path)));
  return WriteAll({{Write::Kind::kCreateEphemeral, path, data}}).front();
}

absl::Status Session::Delete(const std::string& path) {
  return WriteAll({{Write::Kind::kDelete, path, ""}}).front();
}

}  // namespace piste::zookeeper
