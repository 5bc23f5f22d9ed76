// The watcher that outlives a child, as /proc shows it.
#pragma once

#include <fmt/core.h>

#include <csignal>
#include <filesystem>
#include <string>

#include "support/await.h"
#include "support/child.h"
#include "unit/scratch_folder.h"

namespace piste::real {

using test::Contents;

// One that has exited has no command line, even before it is reaped.
inline bool Watches(const std::filesystem::path& process, pid_t watched) {
  const std::string title = Contents(process / "cmdline");
  return title.starts_with("piste-watcher: the ") &&
         title.ends_with(fmt::format(" session of process {}{}", watched, '\0'));
}

// Its folder in /proc.
inline std::filesystem::path WatcherOf(const Child& holder) {
  std::filesystem::path found;
  Await("the watcher", [&] {
    for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
      const std::filesystem::path& process = entry.path();
      if (Watches(process, holder.pid()) && Contents(process / "comm") == "piste-watcher\n")
        found = process;
    }
    return !found.empty();
  });
  return found;
}

inline void AwaitExit(const std::filesystem::path& watcher, const Child& holder) {
  Await("the watcher's exit", [&] { return !Watches(watcher, holder.pid()); });
}

// As the end of a container does.
inline void KillWithWatcher(Child& holder) {
  const std::filesystem::path watcher = WatcherOf(holder);
  kill(std::stoi(watcher.filename()), SIGKILL);
  AwaitExit(watcher, holder);
  holder.End(SIGKILL);
}

}  // namespace piste::real
