#include "disk/store.h"

#include <string>
#include <system_error>
#include <utility>

#include "errors.h"
#include "host/names.h"
#include "host/state_folder.h"

namespace piste::disk {
namespace {

namespace fs = std::filesystem;

// The version of what key_space.h describes. Databases of other versions are deleted.
constexpr char kNamePrefix[] = "v1-";

// Named v<version>-<16 hexadecimal digits>. A numbered folder may be the user's, with other things.
bool IsOurs(const fs::path& entry) {
  const std::string name = entry.filename().string();
  const size_t dash = name.find_first_not_of("0123456789", 1);
  return name.starts_with('v') && dash > 1 && dash != std::string::npos && name[dash] == '-' &&
         name.size() == dash + 17 &&
         name.find_first_not_of("0123456789abcdef", dash + 1) == std::string::npos;
}

bool IsDatabase(const fs::path& entry) {
  std::error_code ignored;
  return IsOurs(entry) && entry.filename().string().starts_with(kNamePrefix) &&
         fs::is_directory(fs::symlink_status(entry, ignored));
}

void Delete(const fs::path& entry) {
  std::error_code ignored;
  if (IsOurs(entry)) fs::remove_all(entry, ignored);
}

}  // namespace

Store::Store(fs::path folder, size_t memory_bytes, engine::Report report, std::stop_token stop)
    : folder_(std::move(folder)),
      tuning_(memory_bytes),
      report_(std::move(report)),
      stop_(std::move(stop)) {}

absl::StatusOr<std::shared_ptr<Database>> Store::Sound() {
  if (database_) {
    const absl::Status health = database_->Check();
    if (health.ok()) return database_;
    report_(engine::Severity::kWarning, Cause(health));
    Delete(std::exchange(database_, nullptr)->folder());
  }
  if (!locked_ || !locked_->InPlace()) {
    const bool is_first = !locked_;
    absl::StatusOr<std::unique_ptr<LockedFolder>> locked = LockedFolder::Take(folder_);
    PISTE_RETURN_IF_ERROR(locked.status());
    locked_ = *std::move(locked);
    if (is_first) Inherit();
  }
  if (!database_) PISTE_RETURN_IF_ERROR(Create());
  return database_;
}

void Store::Inherit() {
  for (const fs::path& entry : Entries(locked_->path())) {
    if (!database_ && IsDatabase(entry)) {
      absl::StatusOr<std::shared_ptr<Database>> opened = Database::Open(entry, tuning_, stop_);
      if (opened.ok()) {
        database_ = *std::move(opened);
        continue;
      }
      report_(engine::Severity::kWarning, Cause(opened.status()));
    }
    Delete(entry);
  }
}

absl::Status Store::Create() {
  for (const fs::path& entry : Entries(locked_->path())) Delete(entry);
  const fs::path folder = locked_->path() / fmt::format("{}{}", kNamePrefix, host::RandomName());
  PISTE_RETURN_IF_ERROR(host::MakePrivateFolder(folder));
  Tuning tuning = tuning_;
  tuning.database.create_if_missing = true;
  absl::StatusOr<std::shared_ptr<Database>> created = Database::Open(folder, tuning, stop_);
  PISTE_RETURN_IF_ERROR(created.status());
  database_ = *std::move(created);
  return absl::OkStatus();
}

}  // namespace piste::disk
