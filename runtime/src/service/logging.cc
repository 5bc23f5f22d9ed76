#include "service/logging.h"

#include <absl/strings/ascii.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <memory>

namespace piste::service {
namespace {

constexpr size_t kMaxLineBytes = 4096;

spdlog::level::level_enum LevelOf(engine::Severity severity) {
  if (severity == engine::Severity::kInfo) return spdlog::level::info;
  return severity == engine::Severity::kWarning ? spdlog::level::warn : spdlog::level::err;
}

// A handler's error can quote a record, which must not forge a line or drive a terminal. Of a long
// message the end is kept too, as that is where the cure stands.
std::string OneLine(std::string message) {
  if (message.size() > kMaxLineBytes)
    message.replace(kMaxLineBytes / 2, message.size() - kMaxLineBytes, " [...] ");
  std::string line;
  for (const char byte : message) {
    line += absl::ascii_iscntrl(byte) ? fmt::format("\\x{:02x}", static_cast<int>(byte))
                                      : std::string(1, byte);
  }
  return line;
}

}  // namespace

engine::Report LogToStderr(engine::Severity least) {
  auto logger =
      std::make_shared<spdlog::logger>("piste", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  logger->set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l %v", spdlog::pattern_time_type::utc);
  logger->set_level(LevelOf(least));
  return [logger](engine::Severity severity, const std::string& message) {
    logger->log(LevelOf(severity), "{}", OneLine(message));
  };
}

absl::StatusOr<engine::Report> OpenLog(const Settings& settings) {
  return LogToStderr(settings.log.level);
}

}  // namespace piste::service
