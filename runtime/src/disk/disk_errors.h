// The two ways in which local disk fails.
#pragma once

#include <absl/status/status.h>
#include <fmt/core.h>

#include <filesystem>
#include <string_view>

namespace piste::disk {

inline absl::Status Unwritable(const std::filesystem::path& folder, std::string_view cause) {
  return absl::UnavailableError(
      fmt::format("cannot write the cache in {}: {}. Make room there, or give --state-dir a folder "
                  "that this user can write to, or set cache=off",
                  folder.string(), cause));
}

inline absl::Status Damaged(const std::filesystem::path& folder, std::string_view cause) {
  return absl::DataLossError(
      fmt::format("the cache in {} is damaged, and will be rebuilt from the journal: {}",
                  folder.string(), cause));
}

}  // namespace piste::disk
