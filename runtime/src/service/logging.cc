#include "service/logging.h"

#include <fcntl.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <cerrno>
#include <filesystem>
#include <memory>

#include "codec/json/document.h"
#include "errors.h"
#include "host/rerun.h"
#include "printable.h"

namespace piste::service {
namespace {

constexpr size_t kMaxLineBytes = 4096;

spdlog::level::level_enum LevelOf(Severity severity) {
  if (severity == Severity::kInfo) return spdlog::level::info;
  return severity == Severity::kWarning ? spdlog::level::warn : spdlog::level::err;
}

// A handler's error can quote a record, which must not forge a line or drive a terminal. Of a long
// message the end is kept too, as that is where the cure stands.
std::string OneLine(std::string message) {
  if (message.size() > kMaxLineBytes)
    message.replace(kMaxLineBytes / 2, message.size() - kMaxLineBytes, " [...] ");
  return Printable(message);
}

// piste says little, so it can open the file for each line. Rotation then needs no signal, and
// processes can share the file. A line that the file cannot take goes to stderr.
class FileSink final : public spdlog::sinks::base_sink<std::mutex> {
 public:
  explicit FileSink(const std::string& path) {
    std::error_code ignored;
    path_ = std::filesystem::absolute(path, ignored);
  }

 private:
  void sink_it_(const spdlog::details::log_msg& message) override {
    spdlog::memory_buf_t line;
    formatter_->format(message, line);
    const absl::StatusOr<host::Descriptor> file = OpenLogFile(path_);
    if (!file.ok() || !file->WriteWhole({line.data(), line.size()}))
      std::fwrite(line.data(), 1, line.size(), stderr);
  }
  void flush_() override {}

  std::string path_;
};

std::string PatternOf(bool json) {
  const host::Role& role = host::OwnRole();
  const bool is_worker = role.kind == host::Role::kWorker;
  if (!json) {
    return fmt::format("%Y-%m-%dT%H:%M:%S.%eZ %l {}%v",
                       is_worker ? fmt::format("[worker {}] ", role.worker) : "");
  }
  return fmt::format(R"({{"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l","pid":%P,{}%v}})",
                     is_worker ? fmt::format(R"("worker":{},)", role.worker) : "");
}

engine::Report ReportTo(const spdlog::sink_ptr& sink, const Settings& settings) {
  auto lines = std::make_shared<spdlog::logger>("piste");
  if (sink != nullptr) lines->sinks().push_back(sink);
  lines->set_pattern(PatternOf(settings.log.json), spdlog::pattern_time_type::utc);
  return [lines, options = settings.log, app = codec::json::Quoted(settings.name)](
             Severity severity, const std::string& message) {
    if (severity < options.level) return;
    const std::string line = OneLine(message);
    if (options.logger != nullptr) options.logger->Log(severity, line);
    lines->log(LevelOf(severity), "{}",
               options.json
                   ? fmt::format(R"("app":{},"message":{})", app, codec::json::Quoted(line))
                   : line);
  };
}

}  // namespace

void LentLogger::Log(Severity severity, std::string_view line) {
  const std::lock_guard lock(mutex_);
  // There is nowhere left to tell of a logger that throws.
  Guarded([&] {
    if (logger_) logger_(severity, line);
  }).IgnoreError();
}

void LentLogger::Withdraw() {
  const std::lock_guard lock(mutex_);
  logger_ = nullptr;
}

absl::StatusOr<engine::Report> OpenLog(const Settings& settings) {
  if (settings.log.file.empty()) return OpenConsoleLog(settings);
  PISTE_RETURN_IF_ERROR(OpenLogFile(settings.log.file).status());
  return ReportTo(std::make_shared<FileSink>(settings.log.file), settings);
}

engine::Report OpenConsoleLog(const Settings& settings) {
  if (settings.log.logger != nullptr) return ReportTo(nullptr, settings);
  return ReportTo(std::make_shared<spdlog::sinks::stderr_sink_mt>(), settings);
}

absl::StatusOr<host::Descriptor> OpenLogFile(const std::string& path) {
  // A pipe that nobody reads must not hold the app up.
  host::Descriptor file(
      open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0640));
  if (file.is_open()) return file;
  return absl::FailedPreconditionError(
      fmt::format("cannot write the log file {1}: {0}. Give -l a file in a folder that this user "
                  "can write to",
                  std::generic_category().message(errno), path));
}

std::string TimeText(absl::Time time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", time, absl::UTCTimeZone());
}

}  // namespace piste::service
