#include "disk/store.h"

#include <algorithm>
#include <fstream>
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
// In a database's folder: the last announcement of the process that used it.
constexpr char kBequest[] = "member.json";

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

std::set<engine::PartitionId> BequestIn(const fs::path& numbered) {
  std::string json;
  for (const fs::path& entry : Entries(numbered)) {
    if (IsDatabase(entry)) std::getline(std::ifstream(entry / kBequest), json);
  }
  return engine::DecodeMember(json).value_or(engine::Member()).Copied();
}

}  // namespace

Store::Store(fs::path folder, size_t memory_bytes, MayRun may_run, engine::Report report,
             std::stop_token stop)
    : folder_(std::move(folder)),
      tuning_(memory_bytes),
      may_run_(std::move(may_run)),
      report_(std::move(report)),
      stop_(std::move(stop)) {}

absl::StatusOr<std::shared_ptr<Database>> Store::Sound() {
  if (database_) {
    const absl::Status health = database_->Check();
    if (health.ok()) return database_;
    report_(engine::Severity::kWarning, Cause(health));
    Delete(std::exchange(database_, nullptr)->folder());
  }
  PISTE_RETURN_IF_ERROR(Lock());
  if (std::exchange(may_inherit_, false)) Inherit();
  if (!database_) PISTE_RETURN_IF_ERROR(Create());
  return database_;
}

std::set<engine::PartitionId> Store::Inheritance() {
  return Lock().ok() ? BequestIn(locked_->path()) : std::set<engine::PartitionId>();
}

// One that is cut short, or not written, costs the next process only time.
void Store::Bequeath(const std::string& member_json) {
  if (database_) std::ofstream(database_->folder() / kBequest) << member_json;
}

absl::Status Store::Lock() {
  if (locked_ && locked_->InPlace()) return absl::OkStatus();
  may_inherit_ = !locked_;
  const auto fit_of = [&](const fs::path& numbered) {
    const std::set<engine::PartitionId> cached = BequestIn(numbered);
    if (cached.empty()) return LockedFolder::kUnknown;
    return std::ranges::any_of(cached, may_run_) ? LockedFolder::kOurs : LockedFolder::kOthers;
  };
  PISTE_ASSIGN_OR_RETURN(locked_, LockedFolder::Take(folder_, fit_of));
  return absl::OkStatus();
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
