#include "host/self_launch.h"

#include <algorithm>

namespace piste::host {

std::vector<char*> ExecArray(std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  std::ranges::transform(texts, pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

SelfLaunch::SelfLaunch() {
  posix_spawn_file_actions_init(&files_);
  posix_spawnattr_init(&attributes_);
}

SelfLaunch::~SelfLaunch() {
  posix_spawnattr_destroy(&attributes_);
  posix_spawn_file_actions_destroy(&files_);
}

void SelfLaunch::Pass(int file, int as) {
  if (error_ == 0) error_ = posix_spawn_file_actions_adddup2(&files_, file, as);
}

void SelfLaunch::OpenNull(int as, int flags) {
  if (error_ == 0) error_ = posix_spawn_file_actions_addopen(&files_, as, "/dev/null", flags, 0);
}

void SelfLaunch::CloseFrom(int first) {
  if (error_ == 0) error_ = posix_spawn_file_actions_addclosefrom_np(&files_, first);
}

void SelfLaunch::Enter(const std::filesystem::path& folder) {
  if (error_ == 0) error_ = posix_spawn_file_actions_addchdir_np(&files_, folder.c_str());
}

int SelfLaunch::Spawn(char* const* arguments, char* const* variables, pid_t& pid) const {
  if (error_ != 0) return error_;
  return posix_spawn(&pid, "/proc/self/exe", &files_, &attributes_, arguments, variables);
}

absl::Status SelfLaunch::StatusOf(int error) {
  return absl::ErrnoToStatus(error, "cannot run /proc/self/exe");
}

}  // namespace piste::host
