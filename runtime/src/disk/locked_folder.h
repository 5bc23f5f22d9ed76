#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <filesystem>
#include <memory>
#include <utility>
#include <vector>

namespace piste::disk {

// One of an app folder's numbered subfolders, which is ours alone until this object or the process
// ends.
class LockedFolder {
 public:
  enum Fit { kOthers, kUnknown, kOurs };

  // Of the free ones that fit best, takes the one that was written last. Or else it makes one.
  static absl::StatusOr<std::unique_ptr<LockedFolder>> Take(
      const std::filesystem::path& parent,
      absl::FunctionRef<Fit(const std::filesystem::path&)> fit_of);

  LockedFolder(const LockedFolder&) = delete;
  LockedFolder& operator=(const LockedFolder&) = delete;
  ~LockedFolder();

  const std::filesystem::path& path() const { return path_; }
  // False once it has been deleted, when the path may lead to another process's folder.
  bool InPlace() const;

 private:
  LockedFolder(std::filesystem::path path, int descriptor)
      : path_(std::move(path)), descriptor_(descriptor) {}

  // Gives null if it is taken, or is no folder.
  static absl::StatusOr<std::unique_ptr<LockedFolder>> TryLock(const std::filesystem::path& path);

  const std::filesystem::path path_;
  const int descriptor_;
};

// What is in the folder, as far as it can be read.
std::vector<std::filesystem::path> Entries(const std::filesystem::path& folder);

}  // namespace piste::disk
