#include "service/settings.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/time/time.h>
#include <CLI/CLI.hpp>

#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "errors.h"
#include "nearest.h"

namespace piste::service {
namespace {

using Value = const std::string&;

absl::Status Expected(std::string_view what, Value value) {
  return absl::InvalidArgumentError(fmt::format("expected {}, not \"{}\"", what, value));
}

std::vector<std::string> Items(Value list) {
  std::vector<std::string> items = absl::StrSplit(list, ',', absl::SkipWhitespace());
  for (std::string& item : items) absl::StripAsciiWhitespace(&item);
  return items;
}

template <class Duration>
absl::Status ParseDuration(Value value, absl::Duration least, Duration& duration) {
  absl::Duration parsed;
  if (!absl::ParseDuration(value, &parsed) || parsed < least || parsed > absl::Hours(24)) {
    return Expected(
        fmt::format("a duration from {} to 24h, such as 250ms or 10s", absl::FormatDuration(least)),
        value);
  }
  duration = std::chrono::duration_cast<Duration>(absl::ToChronoNanoseconds(parsed));
  return absl::OkStatus();
}

std::optional<size_t> SizeOf(std::string text) {
  size_t bytes = 0;
  const absl::Status parsed = Guarded([&] {
    return CLI::AsSizeValue(true)(text).empty() ? absl::OkStatus() : absl::InvalidArgumentError("");
  });
  return parsed.ok() && absl::SimpleAtoi(text, &bytes) ? std::optional(bytes) : std::nullopt;
}

absl::Status ParseSize(Value value, Value least, Value most, size_t& bytes) {
  const std::optional<size_t> size = SizeOf(value);
  if (size < SizeOf(least) || size > SizeOf(most))
    return Expected(fmt::format("a size from {} to {}, such as 512MiB", least, most), value);
  bytes = size.value_or(0);
  return absl::OkStatus();
}

absl::Status ParseCount(Value value, int32_t least, int32_t most, int32_t& count) {
  if (absl::SimpleAtoi(value, &count) && count >= least && count <= most) return absl::OkStatus();
  return Expected(fmt::format("a number from {} to {}", least, most), value);
}

template <class T>
absl::Status Choose(Value value, std::initializer_list<std::pair<std::string_view, T>> choices,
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

absl::Status ParsePartitions(Value value, std::set<int32_t>& partitions) {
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

absl::Status ParseNames(Value value, std::set<std::string>& names) {
  const std::vector<std::string> items = Items(value);
  names = {items.begin(), items.end()};
  return names.empty() ? Expected("one or more names", value) : absl::OkStatus();
}

absl::Status ParseWorkers(Value value, int32_t& workers) {
  workers = Supervision::kPerPartition;
  if (value == "per-partition" || ParseCount(value, 0, Supervision::kMaxWorkers, workers).ok())
    return absl::OkStatus();
  return Expected(fmt::format("per-partition or a number up to {}", Supervision::kMaxWorkers),
                  value);
}

absl::Status ParseSkips(Value value, std::set<engine::Place>& skips) {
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

absl::Status ParseErrorPolicy(Value value, ErrorPolicy& policy) {
  using enum ErrorPolicy;
  return Choose(value,
                {{"stop", kStop}, {"dead_letter", kDeadLetter}, {"skip", kSkip}, {"event", kEvent}},
                policy);
}

absl::Status ParseConcurrency(Value value, int32_t& calls) {
  return ParseCount(value, 1, 4096, calls);
}

absl::Status Assign(Value value, std::string& text) {
  text = value;
  return absl::OkStatus();
}

template <class Check>
absl::Status AssignChecked(Value value, const Check& check, std::string& text) {
  PISTE_RETURN_IF_ERROR(check(value));
  return Assign(value, text);
}

absl::Status AssignAddresses(Value value, std::string& addresses) {
  if (value.find('@') != std::string::npos) {
    return absl::InvalidArgumentError(
        "expected HOST:PORT,... without credentials, which have settings of their own");
  }
  addresses = value;
  std::erase_if(addresses, absl::ascii_isspace);
  return absl::OkStatus();
}

absl::Status ParseUrls(Value value, std::vector<std::string>& urls) {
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

constexpr auto kSettings = std::to_array<Setting>({
    {"name", "", "Replaces the name given to App.",
     [](Value v, Settings& s) { return Assign(v, s.name); }, "--name NAME", "MICROSERVICE_NAME"},
    {"brokers", "", "Kafka, as HOST:PORT,... If absent, read from ZooKeeper's /brokers/ids.",
     [](Value v, Settings& s) { return AssignAddresses(v, s.kafka.brokers); }, "--brokers HOST:PORT,...", "KAFKA_BROKERS"},
    {"zookeeper", "", "ZooKeeper, as HOST:PORT,...[/chroot]",
     [](Value v, Settings& s) { return AssignAddresses(v, s.zookeeper.address); }, "--zookeeper HOST:PORT,...", "ZOOKEEPER_SERVERS"},
    {"partition", "", "Own only these partitions, as N[,M...]",
     [](Value v, Settings& s) { return ParsePartitions(v, s.policy.partitions); }, "--partition N,..."},
    {"processors", "", "Run only these of the app's processors, as NAME[,NAME...]",
     [](Value v, Settings& s) { return ParseNames(v, s.processors); }, "--processors NAME,..."},
    {"threads", "1", "How many threads share this process's partitions.",
     [](Value v, Settings& s) { return ParseCount(v, 1, 256, s.policy.workers); }, "--threads N"},
    {"concurrency", "16",
     "A ConcurrentProcessor's calls at once, in each thread. Also concurrency.<processor>.",
     [](Value v, Settings& s) { return ParseConcurrency(v, s.concurrency[""]); }},
    {"standbys", "1", "How many other processes keep a warm copy of each partition.",
     [](Value v, Settings& s) { return ParseCount(v, 0, 16, s.policy.standbys); }},
    {"ownership", "zookeeper", "Through what processes share partitions: zookeeper or kafka.",
     [](Value v, Settings& s) {
       return Choose(v, {{"zookeeper", false}, {"kafka", true}}, s.owned_through_kafka);
     }},
    {"until_end", "false", "Exit once the input is consumed and committed.",
     [](Value v, Settings& s) {
       return Choose(v, {{"true", true}, {"false", false}}, s.policy.until_end);
     }, "--until-end"},
    {"start", "earliest", "Where a new processor starts: earliest or latest.",
     [](Value v, Settings& s) {
       return Choose(v, {{"earliest", false}, {"latest", true}}, s.policy.start_at_latest);
     }},
    {"on_error", "",
     "For a failing record: stop (default), dead_letter, skip or event. Also on_error.<processor>.",
     [](Value v, Settings& s) { return ParseErrorPolicy(v, s.on_error[""]); }},
    {"skip", "", "Go past trouble at these places, as PROCESSOR:TOPIC:PARTITION:OFFSET,...",
     [](Value v, Settings& s) { return ParseSkips(v, s.policy.skips); }},
    {"partitioner", "murmur2", "How keys map to output partitions: murmur2, fnv1a or crc32.",
     [](Value v, Settings& s) {
       using enum kafka::Partitioner;
       return Choose(v, {{"murmur2", kMurmur2}, {"fnv1a", kFnv1a}, {"crc32", kCrc32}},
                     s.kafka.partitioner);
     }},
    {"join.check", "on", "Whether joined topics must place keys alike: on or off.",
     [](Value v, Settings& s) {
       return Choose(v, {{"on", true}, {"off", false}}, s.policy.checks_joins);
     }},
    {"checkpoint.interval", "1s", "The longest that a processed record waits for its checkpoint.",
     [](Value v, Settings& s) {
       return ParseDuration(v, absl::Milliseconds(1), s.policy.interval);
     }},
    {"checkpoint.linger", "10ms", "How long outputs wait when the input is caught up.",
     [](Value v, Settings& s) {
       s.policy.linger_with_flush = true;
       return ParseDuration(v, absl::ZeroDuration(), s.policy.linger);
     }},
    {"checkpoint.buffer", "16MiB", "Outputs and changed rows of this size force a checkpoint.",
     [](Value v, Settings& s) {
       s.buffer_given = true;
       return ParseSize(v, "1KiB", "1GiB", s.policy.buffer_bytes);
     }},
    {"memory", "", "For tables, buffers and prefetch. By default, 2/3 of the container's limit.",
     [](Value v, Settings& s) { return ParseSize(v, "96MiB", "64TiB", s.memory_bytes); }},
    {"state_dir", "", "Where the local cache is. By default, in the user's cache folder.",
     [](Value v, Settings& s) {
       return v.empty() ? Expected("a folder", v) : Assign(v, s.state_dir);
     }, "--state-dir DIR"},
    {"cache", "on", "Whether state is copied to local disk, for restarts and to spill: on or off.",
     [](Value v, Settings& s) {
       return Choose(v, {{"on", true}, {"off", false}}, s.cache);
     }},
    {"cache.interval", "5s", "How often changed rows go to the local cache, given time to spare.",
     [](Value v, Settings& s) {
       return ParseDuration(v, absl::Milliseconds(1), s.policy.cache_interval);
     }},
    {"shutdown.timeout", "4s", "The longest that stopping may take.",
     [](Value v,
        Settings& s) { return ParseDuration(v, absl::Milliseconds(100), s.shutdown_timeout); }},
    {"zookeeper.session_timeout", "6s", "How long a silent owner keeps its partitions.",
     [](Value v, Settings& s) {
       return ParseDuration(v, absl::Milliseconds(500), s.zookeeper.session_timeout);
     }},
    {"group.session_timeout", "6s", "The same, with ownership=kafka.",
     [](Value v,
        Settings&
            s) { return ParseDuration(v, absl::Milliseconds(500), s.group_session_timeout); }},
    {"zookeeper.digest", "", "USER:PASSWORD, to protect the app's nodes from other clients.",
     [](Value v, Settings& s) {
       if (v.find(':') == std::string::npos)
         return absl::InvalidArgumentError("expected USER:PASSWORD");
       return Assign(v, s.zookeeper.digest);
     }},
    {"registry.url", "", "The schema registry, as URL[,URL...]",
     [](Value v, Settings& s) { return ParseUrls(v, s.registry.urls); }, "", "SCHEMA_REGISTRY_URL"},
    {"registry.user", "", "For basic authentication.",
     [](Value v, Settings& s) { return Assign(v, s.registry.user); }},
    {"registry.password", "", "Better given as PISTE_REGISTRY_PASSWORD.",
     [](Value v, Settings& s) { return Assign(v, s.registry.password); }},
    {"registry.ca", "", "A PEM file of the CAs to trust, in place of the system's.",
     [](Value v, Settings& s) { return Assign(v, s.registry.ca_file); }},
    {"registry.certificate", "", "A PEM file with the client's certificate.",
     [](Value v, Settings& s) { return Assign(v, s.registry.certificate_file); }},
    {"registry.key", "", "A PEM file with its key.",
     [](Value v, Settings& s) { return Assign(v, s.registry.key_file); }},
    {"registry.key_password", "", "Better given as PISTE_REGISTRY_KEY_PASSWORD.",
     [](Value v, Settings& s) { return Assign(v, s.registry.key_password); }},
    {"registry.timeout", "5s", "The longest that one request may take.",
     [](Value v,
        Settings& s) { return ParseDuration(v, absl::Milliseconds(10), s.registry.timeout); }},
    {"registry.auto_register", "false", "Whether the app registers schemas that it writes with.",
     [](Value v, Settings& s) {
       return Choose(v, {{"true", true}, {"false", false}}, s.registry.auto_register);
     }},
    {"log.level", "info", "The least that is logged: info, warning or error.",
     [](Value v, Settings& s) {
       using enum engine::Severity;
       return Choose(v, {{"info", kInfo}, {"warning", kWarning}, {"error", kError}}, s.log.level);
     }},
    {"log.format", "text", "How a log line looks: text or json.",
     [](Value v, Settings& s) { return Choose(v, {{"text", false}, {"json", true}}, s.log.json); }},
    {"log.file", "", "A file to append the log to, in place of stderr.",
     [](Value v, Settings& s) { return Assign(v, s.log.file); }, "-l,--log-file FILE"},
    {"http", "", "Where to serve metrics, health and state. Loopback unless a host is named.",
     [](Value v, Settings& s) { return AssignChecked(v, monitor::CheckAddress, s.http.address); },
     "--http [HOST:]PORT"},
    {"http.advertised", "", "HOST:PORT by which others reach it. By default, its host and port.",
     [](Value v, Settings& s) { return AssignChecked(v, monitor::CheckAddress, s.http.advertised); }},
    {"http.token", "", "Needed to read state off loopback. Better given as PISTE_HTTP_TOKEN.",
     [](Value v, Settings& s) { return AssignChecked(v, monitor::CheckToken, s.http.token); }},
    {"http.stuck_after", "30s", "How long one call may take before /healthz calls it stuck.",
     [](Value v, Settings& s) { return ParseDuration(v, absl::Milliseconds(100), s.http.stuck_after); }},
    {"pid_file", "", "The file by which stop and restart find the process.",
     [](Value v, Settings& s) { return Assign(v, s.supervision.pid_file); }, "-p,--pid-file FILE"},
    {"workers", "0", "How many supervised processes do the work: a number or per-partition.",
     [](Value v, Settings& s) { return ParseWorkers(v, s.supervision.workers); }, "--workers N"},
    {"heartbeat.topic", "", "A topic on which each process says that it is alive.",
     [](Value v, Settings& s) { return Assign(v, s.supervision.heartbeat_topic); }},
    {"heartbeat.interval", "10s", "How often it says so.",
     [](Value v, Settings& s) {
       return ParseDuration(v, absl::Milliseconds(100), s.supervision.heartbeat_interval);
     }},
});

}  // namespace

std::span<const Setting> KnownSettings() { return kSettings; }

Settings DefaultSettings() {
  Settings settings;
  for (const Setting& setting : kSettings) {
    if (!setting.fallback.empty())
      setting.apply(std::string(setting.fallback), settings).IgnoreError();
  }
  // A Flush may be costly, so it follows the linger only when that is asked for.
  settings.policy.linger_with_flush = false;
  settings.buffer_given = false;
  return settings;
}

absl::Status Apply(const std::string& key, const std::string& value, Settings& settings) {
  const std::string after_prefix = key.substr(key.find('.') + 1);
  if (key.starts_with("app.")) return Assign(value, settings.app[after_prefix]);
  if (key.starts_with("events.")) return Assign(value, settings.events[after_prefix]);
  if (key.starts_with("on_error.") && !after_prefix.empty())
    return Within("setting " + key, ParseErrorPolicy(value, settings.on_error[after_prefix]));
  if (key.starts_with("concurrency.") && !after_prefix.empty())
    return Within("setting " + key, ParseConcurrency(value, settings.concurrency[after_prefix]));
  if (key.starts_with("kafka.")) {
    settings.kafka.properties[after_prefix] = value;
    return Within("setting " + key, kafka::CheckProperty(after_prefix, value));
  }
  const auto* known = std::ranges::find(kSettings, key, &Setting::key);
  if (known == kSettings.end()) {
    std::vector<std::string> keys;
    for (const Setting& setting : kSettings) keys.emplace_back(setting.key);
    return absl::InvalidArgumentError(fmt::format(
        "unknown setting \"{}\".{} --help lists the settings", key, Suggestion(key, keys)));
  }
  return Within("setting " + key, known->apply(value, settings));
}

}  // namespace piste::service
