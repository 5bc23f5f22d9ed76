#include "host/rerun.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <vector>

#include "errors.h"
#include "host/self_launch.h"

namespace piste::host {
namespace {

constexpr const char* kRoleVariable = "PISTE_ROLE";
constexpr int kLink = STDERR_FILENO + 1;
// A status code, then the cause.
constexpr size_t kMaxMessageBytes = size_t{16} << 10;

constinit Role own_role;
constinit std::atomic<bool> has_told = false;

// What main() was given. It may change any of it, and a new run must be able to do the same.
struct Beginning {
  std::vector<std::string> words;
  std::vector<std::string> variables;
  std::filesystem::path folder;
};

const Beginning& OwnBeginning() {
  static const Beginning kBeginning = [] {
    Beginning beginning;
    std::ifstream file("/proc/self/cmdline");
    for (std::string word; std::getline(file, word, '\0');) beginning.words.push_back(word);
    for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry)
      beginning.variables.emplace_back(*entry);
    std::error_code ignored;
    beginning.folder = std::filesystem::current_path(ignored);
    return beginning;
  }();
  return kBeginning;
}

void TakeRole() {
  const char* given = secure_getenv(kRoleVariable);
  if (given == nullptr) return;
  auto next = [rest = const_cast<char*>(given)]() mutable {
    return static_cast<int32_t>(std::strtol(rest, &rest, 10));
  };
  const pid_t parent = next();
  const Role role{static_cast<Role::Kind>(next()), next(), next(), next() != 0};
  unsetenv(kRoleVariable);
  if (role.kind != Role::kDaemon && role.kind != Role::kWorker) return;
  own_role = role;
  fcntl(kLink, F_SETFD, FD_CLOEXEC);
  // Or ps would call it "exe".
  prctl(PR_SET_NAME, program_invocation_short_name);
  if (role.kind != Role::kWorker) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) raise(SIGKILL);
}

// While there is one thread, and the environment may be changed.
[[gnu::constructor(102)]] void BeforeMain() {
  TakeRole();
  OwnBeginning();
}

std::vector<std::string> EnvironmentFor(const Role& role) {
  std::vector<std::string> entries = OwnBeginning().variables;
  entries.push_back(fmt::format("{}={} {} {} {} {:d}", kRoleVariable, getpid(),
                                static_cast<int>(role.kind), role.worker, role.workers,
                                role.per_partition));
  return entries;
}

// Each is first copied out of the way, as its number may be one that the child needs for another.
Descriptor Aside(const Descriptor& file) {
  return Descriptor(fcntl(file.get(), F_DUPFD_CLOEXEC, kLink + 1));
}

void ArrangeFiles(const Descriptor& link, const Descriptor& output, SelfLaunch& launch) {
  launch.Pass(link.get(), kLink);
  launch.OpenNull(STDIN_FILENO, O_RDONLY);
  if (output.is_open()) {
    launch.Pass(output.get(), STDOUT_FILENO);
    launch.Pass(output.get(), STDERR_FILENO);
  }
  launch.CloseFrom(kLink + 1);
}

}  // namespace

const Role& OwnRole() { return own_role; }

bool TellOfStart(const absl::Status& outcome) {
  if (own_role.kind == Role::kOriginal || has_told.exchange(true)) return false;
  const Descriptor link(kLink);
  std::string message = static_cast<char>(outcome.code()) + std::string(outcome.message());
  message.resize(std::min(message.size(), kMaxMessageBytes));
  return send(link.get(), message.data(), message.size(), MSG_NOSIGNAL) > 0;
}

std::string Rerun::End::ToString() const {
  return signal != 0 ? fmt::format("was killed by signal {} ({})", signal, strsignal(signal))
                     : fmt::format("exited with status {}", status);
}

absl::StatusOr<Rerun> Rerun::Daemon(const Descriptor& output) {
  return Spawn({Role::kDaemon}, &output);
}

absl::StatusOr<Rerun> Rerun::Worker(int32_t number, int32_t workers, bool per_partition) {
  return Spawn({Role::kWorker, number, workers, per_partition}, nullptr);
}

absl::StatusOr<Rerun> Rerun::Spawn(const Role& role, const Descriptor* output) {
  if (getauxval(AT_SECURE) != 0) {
    return absl::FailedPreconditionError(
        "a program that is set-uid or has file capabilities cannot use -d or --workers. Leave that "
        "to a service manager");
  }
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return absl::ErrnoToStatus(errno, "cannot make a socket for the new process");
  Descriptor ours(ends[0]);
  const Descriptor theirs = Aside(Descriptor(ends[1]));
  const Descriptor their_output = output != nullptr ? Aside(*output) : Descriptor(-1);

  SelfLaunch launch;
  if (role.kind == Role::kDaemon)
    posix_spawnattr_setflags(&launch.attributes(), POSIX_SPAWN_SETSID);
  ArrangeFiles(theirs, their_output, launch);
  // A folder that has been moved or removed since is no reason to fail.
  if (access(OwnBeginning().folder.c_str(), X_OK) == 0) launch.Enter(OwnBeginning().folder);

  std::vector<std::string> words = OwnBeginning().words;
  std::vector<std::string> variables = EnvironmentFor(role);
  pid_t pid = 0;
  const int error = launch.Spawn(ExecArray(words).data(), ExecArray(variables).data(), pid);
  PISTE_RETURN_IF_ERROR(SelfLaunch::StatusOf(error));
  return Rerun(pid, std::move(ours));
}

std::optional<absl::Status> Rerun::TakeStart() {
  std::array<char, kMaxMessageBytes> message;
  const ssize_t size = recv(link_.get(), message.data(), message.size(), MSG_DONTWAIT);
  if (size <= 0) return std::nullopt;
  return absl::Status(static_cast<absl::StatusCode>(message[0]),
                      std::string(message.data() + 1, size - 1));
}

std::optional<Rerun::End> Rerun::Reap() const {
  int status = 0;
  const pid_t ended = waitpid(pid_, &status, WNOHANG);
  if (ended == 0) return std::nullopt;
  // The program has reaped it itself.
  if (ended < 0) return End{.status = -1};
  return WIFSIGNALED(status) ? End{.signal = WTERMSIG(status)} : End{.status = WEXITSTATUS(status)};
}

void Rerun::Signal(int number) const { kill(pid_, number); }

}  // namespace piste::host
