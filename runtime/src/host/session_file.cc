#include "host/session_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <ctime>
#include <fstream>
#include <optional>
#include <system_error>
#include <utility>

#include "errors.h"
#include "host/names.h"
#include "host/state_folder.h"

namespace piste::host {
namespace {

namespace fs = std::filesystem;

constexpr const char* kExtension = ".session";
constexpr size_t kMaxFileBytes = size_t{64} << 10;
constexpr time_t kKeepStraysSeconds = 24 * 60 * 60;

// A lock that is free proves a death only on the kernel and the very file where it was taken: not
// on a copy, and not from another host that mounts the same volume. So a file starts with where it
// is.
std::optional<std::string> Heading(const struct stat& file, std::string_view servers) {
  std::string boot;
  if (!(std::ifstream("/proc/sys/kernel/random/boot_id") >> boot)) return std::nullopt;
  return fmt::format("piste session 1\nboot {}\nfile {} {}\nservers {}\n", boot, file.st_dev,
                     file.st_ino, servers);
}

// Unlike fcntl's, this lock also holds against other threads of its process.
bool Lock(const Descriptor& file) { return flock(file.get(), LOCK_EX | LOCK_NB) == 0; }

std::optional<std::string> CredentialsIn(const Descriptor& file, const struct stat& status,
                                         std::string_view servers) {
  const std::string text = file.ReadStart(kMaxFileBytes);
  const std::optional<std::string> heading = Heading(status, servers);
  if (!heading || !text.starts_with(*heading)) return std::nullopt;
  return text.substr(heading->size());
}

}  // namespace

absl::StatusOr<std::unique_ptr<SessionFile>> SessionFile::Write(const fs::path& folder,
                                                                std::string_view servers,
                                                                std::string_view credentials) {
  const auto failure = [&] {
    const int error = errno;
    return absl::ErrnoToStatus(error, "cannot keep a locked file in " + folder.string());
  };
  PISTE_RETURN_IF_ERROR(MakePrivateFolder(folder));
  fs::path path = folder / fmt::format("{}{}", RandomName(), kExtension);
  Descriptor created(open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!created.is_open()) return failure();
  std::unique_ptr<SessionFile> self(new SessionFile(std::move(path), std::move(created)));

  struct stat status {};
  if (!Lock(self->file_) || fstat(self->file_.get(), &status) != 0) return failure();
  const std::optional<std::string> heading = Heading(status, servers);
  if (!heading) return absl::NotFoundError("cannot read this host's boot id in /proc");
  if (!self->file_.WriteWhole(*heading + std::string(credentials))) return failure();
  return self;
}

SessionFile::SessionFile(fs::path path, Descriptor file)
    : path_(std::move(path)), file_(std::move(file)) {}

SessionFile::~SessionFile() { unlink(path_.c_str()); }

void EndSessionsOfTheDead(const fs::path& folder, std::string_view servers,
                          absl::FunctionRef<bool(const std::string& credentials)> end) {
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), last; !error && entry != last;
       entry.increment(error)) {
    const fs::path& path = entry->path();
    if (path.extension() != kExtension) continue;
    const Descriptor file(open(path.c_str(), O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    struct stat status {};
    if (fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_uid != geteuid())
      continue;
    // A new file is left alone until it is filled, or we might take the lock before its writer.
    const std::optional<std::string> credentials = CredentialsIn(file, status, servers);
    const bool old = status.st_mtime < std::time(nullptr) - kKeepStraysSeconds;
    if ((!credentials && !old) || !Lock(file)) continue;
    if (credentials && !end(*credentials)) return;
    unlink(path.c_str());
  }
}

}  // namespace piste::host
