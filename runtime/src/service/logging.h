// Where piste's messages go. Each is one line, whatever text it holds.
#pragma once

#include <absl/status/statusor.h>
#include <absl/time/time.h>

#include <mutex>
#include <string>
#include <utility>

#include <piste/log.h>

#include "engine/plan.h"
#include "host/descriptor.h"
#include "service/settings/settings.h"

namespace piste::service {

// The user's logger. A thread that was abandoned in stopping may outlive what the logger uses.
class LentLogger {
 public:
  explicit LentLogger(Logger logger) : logger_(std::move(logger)) {}

  void Log(Severity severity, std::string_view line);
  void Withdraw();

 private:
  std::recursive_mutex mutex_;
  Logger logger_;
};

// The log that the settings ask for. Fails if its file cannot be written.
absl::StatusOr<engine::Report> OpenLog(const Settings& settings);
// The same as if they named no file: for answers to whoever has typed the command.
engine::Report OpenConsoleLog(const Settings& settings);

absl::StatusOr<host::Descriptor> OpenLogFile(const std::string& path);

// RFC 3339, in UTC, with milliseconds.
std::string TimeText(absl::Time time);

}  // namespace piste::service
