#pragma once

#include <absl/status/status.h>

#include <string>

namespace piste::host {

// Runs this process's executable anew, with `title` as its whole command line. It is no child of
// ours and is in no process group of ours, so no SIGCHLD or wait() tells of it. It shares no memory
// and no file but `input`, its stdin. All signals but SIGALRM are blocked in it.
absl::Status SpawnDetachedSelf(std::string title, int input);

}  // namespace piste::host
