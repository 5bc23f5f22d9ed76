#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <string>

namespace piste::host {

// Makes and gives the absolute path of <state_dir>/<app>, as MakePrivateFolder does. An empty
// `state_dir` stands for piste/state in the user's cache folder.
absl::StatusOr<std::filesystem::path> StateFolder(const std::string& state_dir,
                                                  const std::string& app);

// Makes the folder and its missing ancestors, with mode 0700. Refuses a folder that another user
// owns or can write to, since whoever can write a cache can change the state.
absl::Status MakePrivateFolder(const std::filesystem::path& folder);

}  // namespace piste::host
