#include "host/state_folder.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "errors.h"

namespace piste::host {
namespace {

namespace fs = std::filesystem;

absl::Status Refusal(const std::string& problem) {
  return absl::FailedPreconditionError(
      problem + ". Give --state-dir a folder that only this user can write to, or set cache=off");
}

absl::Status CannotMake(const fs::path& folder, int error) {
  return Refusal(fmt::format("cannot make the state folder {}: {}", folder.string(),
                             std::generic_category().message(error)));
}

// Empty unless the variable holds an absolute path.
fs::path FolderIn(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr && value[0] == '/' ? value : "";
}

absl::StatusOr<fs::path> DefaultStateDir() {
  if (const fs::path cache = FolderIn("XDG_CACHE_HOME"); !cache.empty()) {
    return cache / "piste/state";
  }
  if (const fs::path home = FolderIn("HOME"); !home.empty()) return home / ".cache/piste/state";
  return Refusal("there is no default state folder, since neither HOME nor XDG_CACHE_HOME is set");
}

}  // namespace

absl::StatusOr<fs::path> StateFolder(const std::string& state_dir, const std::string& app) {
  if (app.empty() || app == "." || app == ".." || app.find('/') != std::string::npos) {
    return absl::InvalidArgumentError(fmt::format(
        "the app's name '{}' cannot name a state folder. Choose another, or set cache=off", app));
  }
  const absl::StatusOr<fs::path> base = state_dir.empty() ? DefaultStateDir() : fs::path(state_dir);
  PISTE_RETURN_IF_ERROR(base.status());
  std::error_code error;
  fs::path folder = fs::absolute(*base / app, error);
  if (error) return CannotMake(*base / app, error.value());
  PISTE_RETURN_IF_ERROR(MakePrivateFolder(folder));
  return folder;
}

absl::Status MakePrivateFolder(const fs::path& folder) {
  fs::path made;
  for (const fs::path& step : folder) {
    made /= step;
    if (mkdir(made.c_str(), S_IRWXU) != 0 && errno != EEXIST) return CannotMake(folder, errno);
  }
  struct stat found {};
  if (stat(folder.c_str(), &found) != 0) return CannotMake(folder, errno);
  if (!S_ISDIR(found.st_mode)) return CannotMake(folder, ENOTDIR);
  if (found.st_uid != geteuid()) {
    return Refusal(fmt::format("the state folder {} belongs to another user (uid {})",
                               folder.string(), found.st_uid));
  }
  if ((found.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    return Refusal(fmt::format("others can write to the state folder {} (chmod 700 stops that)",
                               folder.string()));
  }
  return absl::OkStatus();
}

}  // namespace piste::host
