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

#include "host/self_launch.h"

// clone(2) by its other name, since ThreadSanitizer takes every clone() for a fork.
extern "C" int __clone(int (*run)(void*), void* stack, int flags, void* argument, ...);

namespace piste::host {
namespace {

constexpr size_t kGoBetweenStackBytes = size_t{128} << 10;

struct Errand {
  const SelfLaunch* launch;
  std::array<char*, 2> arguments;
  int error = ECHILD;
};

int RunErrand(void* argument) {
  auto& errand = *static_cast<Errand*>(argument);
  pid_t pid = 0;
  errand.error = errand.launch->Spawn(errand.arguments.data(), environ, pid);
  return 0;
}

// The go-between ends at once, which makes an orphan of what it has spawned. Unlike a fork it
// copies no memory, and having no exit signal it is hidden from the program's own waits. It borrows
// this thread, which stands still meanwhile, so it must run no signal handler.
int SpawnThroughGoBetween(Errand errand) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const absl::Cleanup unblock = [&] { pthread_sigmask(SIG_SETMASK, &before, nullptr); };
  alignas(std::max_align_t) std::array<std::byte, kGoBetweenStackBytes> stack;
  const pid_t go_between =
      __clone(RunErrand, stack.data() + stack.size(), CLONE_VM | CLONE_VFORK, &errand);
  if (go_between < 0) return errno;
  waitpid(go_between, nullptr, __WALL);
  return errand.error;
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
  SelfLaunch launch;
  ShieldFromSignals(launch.attributes());
  launch.Pass(input, STDIN_FILENO);
  launch.OpenNull(STDOUT_FILENO, O_WRONLY);
  launch.OpenNull(STDERR_FILENO, O_WRONLY);
  launch.CloseFrom(STDERR_FILENO + 1);
  return SelfLaunch::StatusOf(SpawnThroughGoBetween({&launch, {title.data(), nullptr}}));
}

}  // namespace piste::host
