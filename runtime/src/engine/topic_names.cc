#include "engine/topic_names.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>

namespace piste::engine {
namespace {

constexpr size_t kMaxName = 100;
constexpr size_t kMaxTopicName = 249;

absl::Status CheckName(std::string_view kind, std::string_view name, std::string_view marks,
                       size_t limit = kMaxName) {
  const auto allowed = [&](char c) {
    return absl::ascii_isalnum(c) || marks.find(c) != std::string_view::npos;
  };
  if (!name.empty() && name.size() <= limit && name != "." && name != ".." &&
      std::ranges::all_of(name, allowed)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      fmt::format("\"{}\" cannot name {}: use 1 to {} ASCII letters, digits or marks from \"{}\"",
                  name, kind, limit, marks));
}

}  // namespace

bool HasOwnSuffix(std::string_view topic) {
  const auto suffixes = {kClaimsSuffix, kFleetSuffix, kJournalSuffix, kDeadLettersSuffix};
  return std::ranges::any_of(suffixes, [&](const char* suffix) { return topic.ends_with(suffix); });
}

absl::Status CheckAppName(std::string_view name) { return CheckName("an app", name, "._-"); }

// With no dot, so that a group's name tells the app from the processor.
absl::Status CheckProcessorName(std::string_view name) {
  return CheckName("a processor", name, "_-");
}

absl::Status CheckStateName(std::string_view name) { return CheckName("state", name, "._-"); }

absl::Status CheckTopicName(std::string_view name) {
  return CheckName("a topic", name, "._-", kMaxTopicName);
}

}  // namespace piste::engine
