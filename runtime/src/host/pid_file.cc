#include "host/pid_file.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <system_error>

#include "errors.h"

namespace piste::host {
namespace {

// Other daemons lock their pid files too, but not this byte alone.
constexpr off_t kLockedByte = 0x70697374;
constexpr size_t kMaxPidFileBytes = 32;
constexpr int kOpenFlags = O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;

struct flock OurLock() {
  struct flock lock {};
  lock.l_type = F_WRLCK;
  lock.l_start = kLockedByte;
  lock.l_len = 1;
  return lock;
}

absl::Status Unusable(const std::string& path, std::string_view cause) {
  return absl::FailedPreconditionError(
      fmt::format("cannot use the pid file {}: {}. Give -p another path", path, cause));
}

absl::Status LastError(const std::string& path) {
  return Unusable(path, errno == ELOOP ? "it is a link" : std::generic_category().message(errno));
}

// 0 if nobody holds it.
absl::StatusOr<pid_t> HolderOf(const Descriptor& file, const std::string& path) {
  struct flock lock = OurLock();
  if (fcntl(file.get(), F_GETLK, &lock) != 0) return LastError(path);
  if (lock.l_type == F_UNLCK) return 0;
  if (lock.l_start != kLockedByte || lock.l_len != 1)
    return Unusable(path, "a program that is not built on piste has locked it");
  if (lock.l_pid <= 0)
    return Unusable(path, "its process is in another container or on another host");
  return lock.l_pid;
}

bool IsInPlace(const Descriptor& file, const std::string& path) {
  struct stat opened {};
  struct stat named {};
  return fstat(file.get(), &opened) == 0 && lstat(path.c_str(), &named) == 0 &&
         opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

absl::Status WritePid(const Descriptor& file, const std::string& path) {
  struct stat status {};
  if (fstat(file.get(), &status) != 0) return LastError(path);
  if (!S_ISREG(status.st_mode)) return Unusable(path, "it is not a plain file");
  std::string text = file.ReadStart(kMaxPidFileBytes);
  // A power cut can leave zeros.
  std::erase(text, '\0');
  if (std::cmp_greater(status.st_size, kMaxPidFileBytes) ||
      text.find_first_not_of("0123456789 \r\n") != std::string::npos)
    return Unusable(path, "it holds something other than a process's number");
  if (ftruncate(file.get(), 0) != 0 || !file.WriteWhole(fmt::format("{}\n", getpid())))
    return LastError(path);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<PidFile>> PidFile::Take(const std::string& path) {
  // It goes round again only if another process has just let go of the file.
  while (true) {
    Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | kOpenFlags, 0644));
    if (!file.is_open()) return LastError(path);
    if (struct flock lock = OurLock(); fcntl(file.get(), F_SETLK, &lock) != 0) {
      if (errno != EAGAIN && errno != EACCES) return LastError(path);
      const absl::StatusOr<pid_t> holder = HolderOf(file, path);
      if (!holder.ok()) return holder.status();
      if (*holder == 0) continue;
      return absl::AlreadyExistsError(
          fmt::format("the app is running already, as process {} with the pid file {}. Use stop or "
                      "restart, or give -p another path",
                      *holder, path));
    }
    if (!IsInPlace(file, path)) continue;
    PISTE_RETURN_IF_ERROR(WritePid(file, path));
    std::error_code ignored;
    return std::unique_ptr<PidFile>(
        new PidFile(std::filesystem::absolute(path, ignored), std::move(file)));
  }
}

PidFile::~PidFile() {
  if (IsInPlace(file_, path_)) unlink(path_.c_str());
}

absl::StatusOr<std::optional<PidFileHolder>> PidFileHolder::Find(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | kOpenFlags));
  if (!file.is_open() && errno == ENOENT) return std::nullopt;
  if (!file.is_open()) return LastError(path);
  while (true) {
    const absl::StatusOr<pid_t> holder = HolderOf(file, path);
    if (!holder.ok()) return holder.status();
    if (*holder == 0) return std::nullopt;
    Descriptor process(static_cast<int>(syscall(SYS_pidfd_open, *holder, 0)));
    const int error = errno;
    // If the number still holds the lock, it has not passed to a stranger meanwhile.
    if (HolderOf(file, path) != holder) continue;
    if (process.is_open()) return std::optional(PidFileHolder(*holder, std::move(process)));
    return absl::ErrnoToStatus(
        error, fmt::format("cannot reach process {} (pidfd_open needs Linux 5.3)", *holder));
  }
}

absl::Status PidFileHolder::Signal(int number) const {
  if (syscall(SYS_pidfd_send_signal, process_.get(), number, nullptr, 0) == 0 || errno == ESRCH)
    return absl::OkStatus();
  const int error = errno;
  return absl::ErrnoToStatus(
      error, fmt::format("cannot signal process {}; run this as the user who started it", pid_));
}

bool PidFileHolder::AwaitEnd(std::chrono::steady_clock::duration patience) const {
  using std::chrono::steady_clock;
  constexpr int kSliceMs = 50;
  pollfd end{process_.get(), POLLIN, 0};
  for (const auto deadline = steady_clock::now() + patience; steady_clock::now() < deadline;) {
    if (poll(&end, 1, kSliceMs) > 0) return true;
  }
  return false;
}

}  // namespace piste::host
