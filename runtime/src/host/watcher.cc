#include "host/watcher.h"

#include <link.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdint>
#include <span>

#include "errors.h"
#include "host/descriptor.h"
#include "host/detached.h"

namespace piste::host {
namespace {

constexpr const char* kName = "piste-watcher";
constexpr unsigned kPatienceSeconds = 5;

std::string TitleOf(std::string_view kind) {
  return std::string(kName) + ": the " + std::string(kind) + " session of process ";
}

// Were this code in a library that the program loads later, the executable would run its own
// main().
bool IsPartOfTheExecutable() {
  static constexpr auto kLookInFirst = [](dl_phdr_info* object, size_t, void*) {
    const uintptr_t here = reinterpret_cast<uintptr_t>(&TitleOf) - object->dlpi_addr;
    for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      if (segment.p_type == PT_LOAD && here - segment.p_vaddr < segment.p_memsz) return 1;
    }
    return -1;
  };
  return dl_iterate_phdr(kLookInFirst, nullptr) == 1;
}

// Anyone can start a program under any title, and must not steer its privileges that way.
bool IsPrivileged() { return getauxval(AT_SECURE) != 0; }

absl::Status CheckThatAWatcherCanWork() {
  if (getpid() == 1) return absl::FailedPreconditionError("nothing outlives process 1");
  if (IsPrivileged())
    return absl::FailedPreconditionError("the program is set-uid or has file capabilities");
  if (!IsPartOfTheExecutable())
    return absl::FailedPreconditionError("piste is linked into a shared library");
  return absl::OkStatus();
}

int MakeAndLock(pthread_mutex_t& mutex) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  const int error = pthread_mutex_init(&mutex, &attributes);
  pthread_mutexattr_destroy(&attributes);
  return error != 0 ? error : pthread_mutex_lock(&mutex);
}

}  // namespace

struct Watcher::Shared {
  // A writer that dies halfway leaves it empty.
  template <size_t kCapacity>
  class Text {
   public:
    void Set(std::string_view text) {
      size_ = 0;
      size_ = text.copy(bytes_.data(), kCapacity);
    }
    std::string Get() const { return {bytes_.data(), size_}; }

   private:
    std::atomic<size_t> size_;
    std::array<char, kCapacity> bytes_;
  };

  static constexpr size_t kMaxServersBytes = size_t{16} << 10;

  pthread_mutex_t life;
  Text<kMaxServersBytes> servers;
  Text<256> credentials;
};

Watcher::Shared* Watcher::Map(int file) {
  void* memory = mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  return memory == MAP_FAILED ? nullptr : static_cast<Shared*>(memory);
}

absl::StatusOr<std::unique_ptr<Watcher>> Watcher::Start(std::string_view kind,
                                                        std::string_view servers) {
  PISTE_RETURN_IF_ERROR(CheckThatAWatcherCanWork());
  if (servers.size() > Shared::kMaxServersBytes)
    return absl::InvalidArgumentError("the list of servers is longer than 16 KiB");
  const Descriptor file(memfd_create(kName, MFD_CLOEXEC));
  const bool sized = file.is_open() && ftruncate(file.get(), sizeof(Shared)) == 0;
  Shared* shared = sized ? Map(file.get()) : nullptr;
  if (shared == nullptr) return absl::ErrnoToStatus(errno, "cannot share memory");
  if (const int error = MakeAndLock(shared->life); error != 0) {
    munmap(shared, sizeof(Shared));
    return absl::ErrnoToStatus(error, "cannot share a robust mutex");
  }
  std::unique_ptr<Watcher> watcher(new Watcher(shared));
  shared->servers.Set(servers);
  PISTE_RETURN_IF_ERROR(SpawnDetachedSelf(TitleOf(kind) + std::to_string(getpid()), file.get()));
  return watcher;
}

Watcher::~Watcher() {
  pthread_mutex_unlock(&shared_->life);
  munmap(shared_, sizeof(Shared));
}

void Watcher::Entrust(std::string_view credentials) { shared_->credentials.Set(credentials); }

void Watcher::Serve(std::string_view kind, EndSession end) {
  const std::string_view title = program_invocation_name;
  if (!title.starts_with(kName) || !title.starts_with(TitleOf(kind))) return;
  prctl(PR_SET_NAME, kName);
  Shared* shared = IsPrivileged() ? nullptr : Map(STDIN_FILENO);
  if (shared == nullptr) _exit(1);
  if (const int error = pthread_mutex_lock(&shared->life); error != 0 && error != EOWNERDEAD)
    _exit(1);
  alarm(kPatienceSeconds);
  const std::string credentials = shared->credentials.Get();
  if (!credentials.empty()) end(shared->servers.Get(), credentials);
  _exit(0);
}

}  // namespace piste::host
