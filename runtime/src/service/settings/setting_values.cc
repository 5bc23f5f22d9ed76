#include "service/settings/setting_values.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <CLI/CLI.hpp>

#include <optional>

#include "service/settings/settings.h"

namespace piste::service {
namespace {

std::vector<std::string> Items(Text list) {
  std::vector<std::string> items = absl::StrSplit(list, ',', absl::SkipWhitespace());
  for (std::string& item : items) absl::StripAsciiWhitespace(&item);
  return items;
}

std::optional<size_t> SizeOf(std::string text) {
  size_t bytes = 0;
  const absl::Status parsed = Guarded([&] {
    return CLI::AsSizeValue(true)(text).empty() ? absl::OkStatus() : absl::InvalidArgumentError("");
  });
  return parsed.ok() && absl::SimpleAtoi(text, &bytes) ? std::optional(bytes) : std::nullopt;
}

}  // namespace

absl::Status Expected(std::string_view what, Text value) {
  return absl::InvalidArgumentError(fmt::format("expected {}, not \"{}\"", what, value));
}

absl::Status ParseSize(Text value, Text least, Text most, size_t& bytes) {
  const std::optional<size_t> size = SizeOf(value);
  if (size < SizeOf(least) || size > SizeOf(most))
    return Expected(fmt::format("a size from {} to {}, such as 512MiB", least, most), value);
  bytes = size.value_or(0);
  return absl::OkStatus();
}

absl::Status ParseCount(Text value, int32_t least, int32_t most, int32_t& count) {
  if (absl::SimpleAtoi(value, &count) && count >= least && count <= most) return absl::OkStatus();
  return Expected(fmt::format("a number from {} to {}", least, most), value);
}

absl::Status ParsePartitions(Text value, std::set<int32_t>& partitions) {
  partitions.clear();
  for (const std::string& item : Items(value)) {
    int32_t number = 0;
    if (!absl::SimpleAtoi(item, &number) || number < 0)
      return Expected("partition numbers, such as 0 or 2,3", value);
    partitions.insert(number);
  }
  // An unset shell variable must not turn one partition into all of them.
  return partitions.empty() ? Expected("partition numbers, such as 0 or 2,3", value)
                            : absl::OkStatus();
}

absl::Status ParseNames(Text value, std::set<std::string>& names) {
  const std::vector<std::string> items = Items(value);
  names = {items.begin(), items.end()};
  return names.empty() ? Expected("one or more names", value) : absl::OkStatus();
}

absl::Status ParseWorkers(Text value, int32_t& workers) {
  workers = Supervision::kPerPartition;
  if (value == "per-partition" || ParseCount(value, 0, Supervision::kMaxWorkers, workers).ok())
    return absl::OkStatus();
  return Expected(fmt::format("per-partition or a number up to {}", Supervision::kMaxWorkers),
                  value);
}

absl::Status ParseSkips(Text value, std::set<engine::Place>& skips) {
  for (const std::string& item : Items(value)) {
    const std::vector<std::string> parts = absl::StrSplit(item, ':');
    engine::Place place{};
    if (parts.size() != 4 || !absl::SimpleAtoi(parts[2], &place.partition.partition) ||
        !absl::SimpleAtoi(parts[3], &place.offset)) {
      return Expected("PROCESSOR:TOPIC:PARTITION:OFFSET", item);
    }
    place.processor = parts[0];
    place.partition.topic = parts[1];
    skips.insert(place);
  }
  return absl::OkStatus();
}

absl::Status ParseErrorPolicy(Text value, ErrorPolicy& policy) {
  using enum ErrorPolicy;
  return Choose(value,
                {{"stop", kStop}, {"dead_letter", kDeadLetter}, {"skip", kSkip}, {"event", kEvent}},
                policy);
}

absl::Status ParseConcurrency(Text value, int32_t& calls) {
  return ParseCount(value, 1, 4096, calls);
}

absl::Status Assign(Text value, std::string& text) {
  text = value;
  return absl::OkStatus();
}

absl::Status AssignAddresses(Text value, std::string& addresses) {
  if (value.find('@') != std::string::npos) {
    return absl::InvalidArgumentError(
        "expected HOST:PORT,... without credentials, which have settings of their own");
  }
  addresses = value;
  std::erase_if(addresses, absl::ascii_isspace);
  return absl::OkStatus();
}

absl::Status ParseUrls(Text value, std::vector<std::string>& urls) {
  urls = Items(value);
  for (std::string& url : urls) {
    if ((!url.starts_with("http://") && !url.starts_with("https://")) ||
        value.find_first_of("@?#") != std::string::npos) {
      return absl::InvalidArgumentError(
          "expected http://HOST:PORT or https://HOST:PORT, without credentials, which have "
          "settings of their own");
    }
    while (url.ends_with('/')) url.pop_back();
  }
  return absl::OkStatus();
}

}  // namespace piste::service
