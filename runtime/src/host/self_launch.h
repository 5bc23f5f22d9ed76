#pragma once

#include <absl/status/status.h>
#include <spawn.h>

#include <filesystem>
#include <string>
#include <vector>

namespace piste::host {

// As exec takes them, with a null at the end.
std::vector<char*> ExecArray(std::vector<std::string>& texts);

// How this process's executable is to be run anew. The new process takes the steps in their order.
// After one that cannot be noted the rest are left out, and Spawn gives its error.
class SelfLaunch {
 public:
  SelfLaunch();
  SelfLaunch(const SelfLaunch&) = delete;
  SelfLaunch& operator=(const SelfLaunch&) = delete;
  ~SelfLaunch();

  void Pass(int file, int as);
  void OpenNull(int as, int flags);
  void CloseFrom(int first);
  void Enter(const std::filesystem::path& folder);
  posix_spawnattr_t& attributes() { return attributes_; }

  // Gives an errno, or 0.
  int Spawn(char* const* arguments, char* const* variables, pid_t& pid) const;
  static absl::Status StatusOf(int error);

 private:
  posix_spawn_file_actions_t files_{};
  posix_spawnattr_t attributes_{};
  int error_ = 0;
};

}  // namespace piste::host
