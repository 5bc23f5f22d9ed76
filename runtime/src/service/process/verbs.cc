#include "service/process/verbs.h"

#include <cstdlib>
#include <filesystem>
#include <iostream>

#include "errors.h"
#include "host/pid_file.h"
#include "host/rerun.h"
#include "kafka/admin.h"
#include "service/logging.h"
#include "service/ownership.h"
#include "service/process/daemon.h"
#include "service/process/partition_watch.h"
#include "service/process/signals.h"
#include "service/process/supervisor.h"
#include "service/runtime.h"

namespace piste::service {
namespace {

using Verb = Command::Verb;

bool IsOriginal() { return host::OwnRole().kind == host::Role::kOriginal; }

absl::Status CheckCanRerun(const Settings& settings) {
  const bool supervises = settings.supervision.workers != 0;
  if (supervises && settings.command.verb == Verb::kReplay) {
    return absl::InvalidArgumentError(
        "a replay runs in one process. Give --workers 0, and --threads for speed");
  }
  std::error_code ignored;
  const std::string& file = settings.config_file;
  if ((!supervises && !settings.command.daemon) || file.empty() ||
      (std::filesystem::is_regular_file(file, ignored) && file != "/dev/stdin" &&
       !file.starts_with("/dev/fd/") && !file.starts_with("/proc/self/")))
    return absl::OkStatus();
  return absl::InvalidArgumentError(fmt::format(
      "with -d or --workers each process reads the settings anew, so {} must be a plain file",
      file));
}

// The one with the least memory and the highest port. Without --partition, only the servers know
// how many there are to be for each partition.
host::Role LastWorker(const Settings& settings) {
  const int32_t workers = settings.supervision.workers;
  const std::set<int32_t>& chosen = settings.policy.partitions;
  if (workers > 0) return {host::Role::kWorker, workers - 1, workers};
  return {host::Role::kWorker, chosen.empty() ? 0 : *chosen.rbegin(),
          static_cast<int32_t>(chosen.size())};
}

// Some, such as a certificate's path, are checked only as a client is made. This one has no broker.
absl::Status CheckKafkaProperties(const Settings& settings) {
  kafka::Site site({.properties = settings.kafka.properties}, [](Severity, const std::string&) {});
  return kafka::Admin::Open(site).status();
}

// A slip must not cost the process that is running.
absl::Status CheckCanReplace(const Blueprint& blueprint) {
  PISTE_ASSIGN_OR_RETURN(engine::Plan draft, Draft(blueprint));
  if (blueprint.settings.supervision.workers != 0) {
    Settings last = blueprint.settings;
    PISTE_RETURN_IF_ERROR(BecomeWorker(LastWorker(last), last));
    PISTE_RETURN_IF_ERROR(Apportion(last, last.memory_bytes, draft.policy));
  }
  PISTE_RETURN_IF_ERROR(CheckServersAreNamed(blueprint.settings));
  PISTE_RETURN_IF_ERROR(CheckKafkaProperties(blueprint.settings));
  return OpenLog(blueprint.settings).status();
}

absl::Status Supervise(const Blueprint& blueprint, const Runtime& runtime) {
  const Settings& settings = blueprint.settings;
  const absl::StatusOr<engine::Plan> draft = Draft(blueprint);
  if (!draft.ok()) return draft.status();
  const absl::StatusOr<engine::Report> log = OpenLog(settings);
  if (!log.ok()) return log.status();
  std::optional<PartitionWatch> watch;
  if (settings.supervision.workers == Supervision::kPerPartition)
    watch.emplace(settings, *draft, *log);
  const auto wanted = [&]() -> absl::StatusOr<std::set<int32_t>> {
    return watch ? watch->partitions() : NumbersBelow(settings.supervision.workers);
  };
  return Supervisor(settings, *log)
      .Run({.wanted = wanted,
            .on_started = [] { host::TellOfStart(absl::OkStatus()); },
            .must_stop = [&] { return runtime.stopping(); }});
}

// Null if none is asked for.
absl::StatusOr<std::unique_ptr<host::PidFile>> TakePidFile(Settings& settings) {
  const std::string path = std::exchange(settings.supervision.pid_file, "");
  if (path.empty()) return nullptr;
  auto pid_file = host::PidFile::Take(path);
  // The first line of the log would cost the lock.
  if (std::error_code ignored; std::filesystem::equivalent(path, settings.log.file, ignored))
    return absl::InvalidArgumentError("-p and -l name the same file. Give each its own");
  return pid_file;
}

absl::Status RunHere(App& app, Blueprint& blueprint, const Runtime& runtime) {
  const StopSignals signals([&] { app.Stop(); });
  Settings& settings = blueprint.settings;
  const auto pid_file = TakePidFile(settings);
  if (!pid_file.ok()) return pid_file.status();
  if (settings.supervision.workers != 0) return Supervise(blueprint, runtime);
  PISTE_RETURN_IF_ERROR(app.Start());
  host::TellOfStart(absl::OkStatus());
  return app.Wait();
}

absl::Status Obey(App& app, Blueprint& blueprint, const Runtime& runtime) {
  Settings& settings = blueprint.settings;
  Command& command = settings.command;
  // A mistake in the wiring must not keep the running process from being stopped.
  if (command.verb == Verb::kStop && blueprint.has_sound_settings)
    return StopByPidFile(settings, OpenConsoleLog(settings));
  PISTE_RETURN_IF_ERROR(blueprint.mistake);
  PISTE_RETURN_IF_ERROR(CheckCanRerun(settings));
  const bool restarts = command.verb == Verb::kRestart;
  if (restarts || command.daemon) {
    const absl::StatusOr<std::string> pid_file = PidFileOf(settings);
    if (!pid_file.ok()) return pid_file.status();
    settings.supervision.pid_file = *pid_file;
  }
  if (restarts && IsOriginal()) {
    PISTE_RETURN_IF_ERROR(CheckCanReplace(blueprint));
    PISTE_RETURN_IF_ERROR(StopByPidFile(settings, OpenConsoleLog(settings)));
  }
  if (restarts) command.verb = Verb::kStart;
  if (std::exchange(command.daemon, false) && IsOriginal())
    return LaunchDaemon(settings, OpenConsoleLog(settings));
  if (host::OwnRole().kind == host::Role::kWorker)
    PISTE_RETURN_IF_ERROR(BecomeWorker(host::OwnRole(), settings));
  return RunHere(app, blueprint, runtime);
}

// Whoever has run the program must see why it ends, even if the log is a file.
void LogLastError(const Settings& settings, const absl::Status& status) {
  const absl::StatusOr<engine::Report> log = OpenLog(settings);
  if (log.ok()) (*log)(Severity::kError, Cause(status));
  if (!log.ok() || (IsOriginal() && !settings.log.file.empty() && !settings.log.logger))
    OpenConsoleLog(settings)(Severity::kError, Cause(status));
}

}  // namespace

int RunVerb(App& app, Blueprint& blueprint, const Runtime& runtime) {
  const Settings& settings = blueprint.settings;
  if (settings.command.shows_version && !blueprint.version.empty())
    std::cout << settings.name << " " << blueprint.version << "\n";
  if (!blueprint.help.empty()) {
    std::cout << blueprint.help;
    return EXIT_SUCCESS;
  }
  const absl::Status status = Obey(app, blueprint, runtime);
  if (status.ok()) return EXIT_SUCCESS;
  if (!host::TellOfStart(status)) LogLastError(settings, status);
  return EXIT_FAILURE;
}

absl::Status RefuseWhatNeedsMain(const Settings& settings) {
  const Verb verb = settings.command.verb;
  if (verb != Verb::kStop && verb != Verb::kRestart && !settings.command.daemon &&
      settings.supervision.pid_file.empty() && settings.supervision.workers == 0)
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      "stop, restart, -d, -p and --workers need a program that calls App::Main, and this one calls "
      "App::Start. Leave them out");
}

}  // namespace piste::service
