#include "service/process/daemon.h"

#include <csignal>
#include <thread>

#include "errors.h"
#include "host/pid_file.h"
#include "host/rerun.h"
#include "host/state_folder.h"
#include "service/logging.h"

namespace piste::service {
namespace {

constexpr std::chrono::milliseconds kCheckPidEvery(10);
// Longer than a supervisor's grace, so that it gets to report its own workers.
constexpr std::chrono::seconds kExitGrace(3);

absl::StatusOr<std::string> GivenOrInStateFolder(const std::string& given, std::string_view flag,
                                                 const char* name, const Settings& settings) {
  if (!given.empty()) return given;
  const auto folder = host::StateFolder(settings.state_dir, settings.name);
  if (!folder.ok())
    return Within(fmt::format("give {}, as its default place cannot be used", flag),
                  folder.status());
  return (*folder / name).string();
}

}  // namespace

absl::StatusOr<std::string> PidFileOf(const Settings& settings) {
  return GivenOrInStateFolder(settings.supervision.pid_file, "-p FILE", "daemon.pid", settings);
}

absl::Status LaunchDaemon(const Settings& settings, const engine::Report& report) {
  const auto log = GivenOrInStateFolder(settings.log.file, "-l FILE", "daemon.log", settings);
  if (!log.ok()) return log.status();
  const absl::StatusOr<host::Descriptor> output = OpenLogFile(*log);
  if (!output.ok()) return output.status();
  absl::StatusOr<host::Rerun> daemon = host::Rerun::Daemon(*output);
  if (!daemon.ok()) return daemon.status();

  std::optional<absl::Status> start;
  std::optional<host::Rerun::End> end;
  // After a failure its end is awaited too, so that the next try finds its pid file and port free.
  while (start != absl::OkStatus() && !end) {
    std::this_thread::sleep_for(kCheckPidEvery);
    end = daemon->Reap();
    if (!start) start = daemon->TakeStart();
  }
  if (!start) {
    return absl::AbortedError(
        fmt::format("the daemon {} while starting. Its output is in {}", end->ToString(), *log));
  }
  PISTE_RETURN_IF_ERROR(*start);
  report(Severity::kInfo, fmt::format("{} runs as process {}, with its output in {}", settings.name,
                                      daemon->pid(), *log));
  return absl::OkStatus();
}

absl::Status StopByPidFile(const Settings& settings, const engine::Report& report) {
  const absl::StatusOr<std::string> path = PidFileOf(settings);
  if (!path.ok()) return path.status();
  const auto found = host::PidFileHolder::Find(*path);
  if (!found.ok()) return found.status();
  if (!found->has_value()) {
    report(Severity::kWarning, fmt::format("nothing to stop: no process holds {}", *path));
    return absl::OkStatus();
  }
  const host::PidFileHolder& process = **found;
  PISTE_RETURN_IF_ERROR(process.Signal(SIGTERM));
  if (!process.AwaitEnd(settings.shutdown_timeout + kExitGrace)) {
    report(Severity::kWarning,
           fmt::format("process {} has outlasted shutdown.timeout, and is killed. The next owner "
                       "goes on from the last checkpoint",
                       process.pid()));
    PISTE_RETURN_IF_ERROR(process.Signal(SIGKILL));
    if (!process.AwaitEnd(kExitGrace)) {
      return absl::DeadlineExceededError(fmt::format(
          "process {} outlives SIGKILL. It may be waiting for a disk that hangs", process.pid()));
    }
  }
  report(Severity::kInfo, fmt::format("process {} has stopped", process.pid()));
  return absl::OkStatus();
}

}  // namespace piste::service
