#include "host/detached.h"

#include <absl/cleanup/cleanup.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstddef>

// clone(2) by its other name, since ThreadSanitizer takes every clone() for a fork.
extern "C" int __clone(int (*run)(void*), void* stack, int flags, void* argument, ...);

namespace piste::host {
namespace {

constexpr size_t kGoBetweenStackBytes = size_t{128} << 10;

struct Launch {
  std::array<char*, 2> arguments;
  posix_spawn_file_actions_t files;
  posix_spawnattr_t attributes;
  int error = ECHILD;
};

int Spawn(void* argument) {
  auto& launch = *static_cast<Launch*>(argument);
  pid_t pid = 0;  // The sanitizers take no null for it.
  launch.error = posix_spawn(&pid, "/proc/self/exe", &launch.files, &launch.attributes,
                             launch.arguments.data(), environ);
  return 0;
}

// The go-between ends at once, which makes an orphan of what it has spawned. Unlike a fork it
// copies no memory, and having no exit signal it is hidden from the program's own waits. It borrows
// this thread, which stands still meanwhile, so it must run no signal handler.
int SpawnThroughGoBetween(Launch& launch) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const absl::Cleanup unblock = [&] { pthread_sigmask(SIG_SETMASK, &before, nullptr); };
  alignas(std::max_align_t) std::array<std::byte, kGoBetweenStackBytes> stack;
  const pid_t go_between =
      __clone(Spawn, stack.data() + stack.size(), CLONE_VM | CLONE_VFORK, &launch);
  if (go_between < 0) return errno;
  waitpid(go_between, nullptr, __WALL);
  return launch.error;
}

int KeepOnlyInput(posix_spawn_file_actions_t& files, int input) {
  int error = posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO);
  for (const int output : {STDOUT_FILENO, STDERR_FILENO}) {
    if (error == 0)
      error = posix_spawn_file_actions_addopen(&files, output, "/dev/null", O_WRONLY, 0);
  }
  return error == 0 ? posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1) : error;
}

void ShieldFromSignals(posix_spawnattr_t& attributes) {
  sigset_t signals;
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  sigdelset(&signals, SIGALRM);
  posix_spawnattr_setsigmask(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
}

}  // namespace

absl::Status SpawnDetachedSelf(std::string title, int input) {
  Launch launch{.arguments = {title.data(), nullptr}};
  posix_spawn_file_actions_init(&launch.files);
  posix_spawnattr_init(&launch.attributes);
  ShieldFromSignals(launch.attributes);
  int error = KeepOnlyInput(launch.files, input);
  if (error == 0) error = SpawnThroughGoBetween(launch);
  posix_spawnattr_destroy(&launch.attributes);
  posix_spawn_file_actions_destroy(&launch.files);
  return absl::ErrnoToStatus(error, "cannot run /proc/self/exe");
}

}  // namespace piste::host
