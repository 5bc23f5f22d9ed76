#include "group/will.h"

#include <absl/strings/str_split.h>

#include <utility>
#include <vector>

#include "errors.h"
#include "group/appender.h"

namespace piste::group {
namespace {

constexpr std::string_view kKind = "Kafka";

absl::Status WriteTombstone(const kafka::Options& options, const std::string& topic,
                            const std::string& name, const std::stop_token& stop) {
  kafka::Site site(options, [](engine::Severity, const std::string&) {});
  const std::stop_callback give_up(stop, [&] { site.Close(); });
  engine::RecordQueue records;
  records.Push({.key = name});
  const absl::Status written = Appender(site, topic).Append(std::move(records)).status();
  return written.ok() ? written : absl::UnavailableError(written.message());
}

// The topic, the brokers, and each property's name and value, with a null byte between them.
std::string Directions(const kafka::Options& options, const std::string& topic) {
  std::string text = topic + '\0' + options.brokers;
  for (const auto& [name, value] : options.properties)
    text += fmt::format("{0}{1}{0}{2}", '\0', name, value);
  return text;
}

[[gnu::constructor(101)]] void ServeIfWatcher() {
  host::Watcher::Serve(kKind, [](const std::string& directions, const std::string& name) {
    const std::vector<std::string> words = absl::StrSplit(directions, '\0');
    kafka::Options options{.brokers = words.at(1)};
    for (size_t i = 2; i + 1 < words.size(); i += 2) options.properties[words[i]] = words[i + 1];
    WriteTombstone(options, words[0], name, {}).IgnoreError();
  });
}

}  // namespace

host::Will::Terms WillTerms(const kafka::Options& options, const std::string& topic,
                            const std::filesystem::path& sessions_folder) {
  return {.kind = kKind,
          .folder = sessions_folder,
          .servers = options.brokers + "/" + topic,
          .directions = Directions(options, topic),
          .end = std::bind_front(WriteTombstone, options, topic)};
}

}  // namespace piste::group
