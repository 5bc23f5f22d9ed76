// The names that piste gives to an app's groups and topics, and those that users may give.
#pragma once

#include <absl/status/status.h>

#include <string>
#include <string_view>

namespace piste::engine {

inline constexpr const char* kClaimsSuffix = ".claims";
inline constexpr const char* kFleetSuffix = ".fleet";
inline constexpr const char* kJournalSuffix = ".journal";
inline constexpr const char* kDeadLettersSuffix = ".dead-letters";

inline std::string ClaimsName(const std::string& app) { return app + kClaimsSuffix; }
inline std::string FleetName(const std::string& app) { return app + kFleetSuffix; }
inline std::string GroupName(const std::string& app, const std::string& processor) {
  return app + "." + processor;
}
inline std::string JournalName(const std::string& group) { return group + kJournalSuffix; }
inline std::string DeadLettersName(const std::string& group) { return group + kDeadLettersSuffix; }

// Whether it is named as one of those topics, of any app.
bool HasOwnSuffix(std::string_view topic);

// Names become parts of topic names, ZooKeeper paths and journal keys.
absl::Status CheckAppName(std::string_view name);
absl::Status CheckProcessorName(std::string_view name);
absl::Status CheckStateName(std::string_view name);
absl::Status CheckTopicName(std::string_view name);

}  // namespace piste::engine
