// The kinds of value that settings take. Each error says what was expected.
#pragma once

#include <absl/time/time.h>

#include <initializer_list>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "engine/plan.h"
#include "errors.h"

namespace piste::service {

using Text = const std::string&;

absl::Status Expected(std::string_view what, Text value);

template <class Duration>
absl::Status ParseDuration(Text value, absl::Duration least, Duration& duration) {
  absl::Duration parsed;
  if (!absl::ParseDuration(value, &parsed) || parsed < least || parsed > absl::Hours(24)) {
    return Expected(
        fmt::format("a duration from {} to 24h, such as 250ms or 10s", absl::FormatDuration(least)),
        value);
  }
  duration = std::chrono::duration_cast<Duration>(absl::ToChronoNanoseconds(parsed));
  return absl::OkStatus();
}

absl::Status ParseSize(Text value, Text least, Text most, size_t& bytes);
absl::Status ParseCount(Text value, int32_t least, int32_t most, int32_t& count);

template <class T>
absl::Status Choose(Text value, std::initializer_list<std::pair<std::string_view, T>> choices,
                    T& chosen) {
  std::string names;
  for (const auto& [name, choice] : choices) {
    if (name == value) {
      chosen = choice;
      return absl::OkStatus();
    }
    names += fmt::format("{}{}", names.empty() ? "" : " or ", name);
  }
  return Expected(names, value);
}

absl::Status ParsePartitions(Text value, std::set<int32_t>& partitions);
absl::Status ParseNames(Text value, std::set<std::string>& names);
absl::Status ParseWorkers(Text value, int32_t& workers);
absl::Status ParseSkips(Text value, std::set<engine::Place>& skips);
absl::Status ParseErrorPolicy(Text value, ErrorPolicy& policy);
absl::Status ParseConcurrency(Text value, int32_t& calls);
absl::Status Assign(Text value, std::string& text);

template <class Check>
absl::Status AssignChecked(Text value, const Check& check, std::string& text) {
  PISTE_RETURN_IF_ERROR(check(value));
  return Assign(value, text);
}

absl::Status AssignAddresses(Text value, std::string& addresses);
absl::Status ParseUrls(Text value, std::vector<std::string>& urls);

}  // namespace piste::service
