#include "disk/locked_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <functional>
#include <map>
#include <string>
#include <system_error>

#include "disk/disk_errors.h"
#include "errors.h"
#include "host/state_folder.h"

namespace piste::disk {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxProcesses = 4096;

// Each write adds a file to a database's folder, which is in the numbered one.
fs::file_time_type LastWritten(const fs::path& folder) {
  auto last = fs::file_time_type::min();
  std::error_code ignored;
  for (const fs::path& database : Entries(folder)) {
    last = std::max(last, fs::last_write_time(database, ignored));
  }
  return last;
}

std::multimap<fs::file_time_type, fs::path, std::greater<>> LatestFirst(const fs::path& parent) {
  std::multimap<fs::file_time_type, fs::path, std::greater<>> folders;
  for (const fs::path& entry : Entries(parent)) {
    if (entry.filename().string().find_first_not_of("0123456789") == std::string::npos) {
      folders.emplace(LastWritten(entry), entry);
    }
  }
  return folders;
}

absl::Status LastError(const fs::path& folder) {
  return Unwritable(folder, std::generic_category().message(errno));
}

}  // namespace

absl::StatusOr<std::unique_ptr<LockedFolder>> LockedFolder::Take(
    const fs::path& parent, absl::FunctionRef<Fit(const fs::path&)> fit_of) {
  PISTE_RETURN_IF_ERROR(host::MakePrivateFolder(parent));
  const auto candidates = LatestFirst(parent);
  for (const Fit wanted : {kOurs, kUnknown}) {
    for (const auto& [written, path] : candidates) {
      if (fit_of(path) != wanted) continue;
      if (auto folder = TryLock(path); folder.ok() && *folder) return folder;
    }
  }
  for (int number = 0; number < kMaxProcesses; ++number) {
    const fs::path path = parent / std::to_string(number);
    if (mkdir(path.c_str(), S_IRWXU) != 0 && errno != EEXIST) return LastError(path);
    if (fit_of(path) == kOthers) continue;
    if (auto folder = TryLock(path); !folder.ok() || *folder) return folder;
  }
  return Unwritable(parent, fmt::format("{} processes use it already", kMaxProcesses));
}

absl::StatusOr<std::unique_ptr<LockedFolder>> LockedFolder::TryLock(const fs::path& path) {
  // A link is not followed, since what we find in the folder gets deleted.
  const int descriptor = open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (descriptor < 0) {
    if (errno == ENOTDIR || errno == ELOOP || errno == EACCES) return nullptr;
    return LastError(path);
  }
  std::unique_ptr<LockedFolder> folder(new LockedFolder(path, descriptor));
  if (flock(descriptor, LOCK_EX | LOCK_NB) == 0) return folder;
  if (errno == EWOULDBLOCK) return nullptr;
  return LastError(path);
}

LockedFolder::~LockedFolder() { close(descriptor_); }

bool LockedFolder::InPlace() const {
  struct stat locked {};
  struct stat named {};
  return fstat(descriptor_, &locked) == 0 && lstat(path_.c_str(), &named) == 0 &&
         locked.st_dev == named.st_dev && locked.st_ino == named.st_ino;
}

std::vector<fs::path> Entries(const fs::path& folder) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    entries.push_back(entry->path());
  }
  std::ranges::sort(entries);
  return entries;
}

}  // namespace piste::disk
