#pragma once

#include <absl/status/statusor.h>
#include <fmt/core.h>

#include <filesystem>
#include <string_view>

namespace piste::command {

// A file or folder that is installed with the command. It is found from the program's own place, so
// that an installation can be moved.
inline absl::StatusOr<std::filesystem::path> Shipped(std::string_view name) {
  const std::filesystem::path programs = std::filesystem::canonical("/proc/self/exe").parent_path();
  std::filesystem::path path = (programs / PISTE_SHIPPED_FILES / name).lexically_normal();
  if (std::filesystem::exists(path)) return path;
  return absl::NotFoundError(
      fmt::format("{} is missing. Install all of piste, and not the command alone", path.string()));
}

}  // namespace piste::command
