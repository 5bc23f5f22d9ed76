#include "service/settings/settings.h"

#include <algorithm>
#include <array>
#include <vector>

#include "errors.h"
#include "nearest.h"
#include "service/settings/setting_values.h"

namespace piste::service {
namespace {

constexpr auto kSettings = std::to_array<Setting>({
    {"name", "", "Replaces the name given to App.",
     [](Text v, Settings& s) { return Assign(v, s.name); }, "--name NAME", "MICROSERVICE_NAME"},
    {"brokers", "", "Kafka, as HOST:PORT,... If absent, read from ZooKeeper's /brokers/ids.",
     [](Text v, Settings& s) { return AssignAddresses(v, s.kafka.brokers); }, "--brokers HOST:PORT,...", "KAFKA_BROKERS"},
    {"zookeeper", "", "ZooKeeper, as HOST:PORT,...[/chroot]",
     [](Text v, Settings& s) { return AssignAddresses(v, s.zookeeper.address); }, "--zookeeper HOST:PORT,...", "ZOOKEEPER_SERVERS"},
    {"partition", "", "Own only these partitions, as N[,M...]",
     [](Text v, Settings& s) { return ParsePartitions(v, s.policy.partitions); }, "--partition N,..."},
    {"processors", "", "Run only these of the app's processors, as NAME[,NAME...]",
     [](Text v, Settings& s) { return ParseNames(v, s.processors); }, "--processors NAME,..."},
    {"threads", "1", "How many threads share this process's partitions.",
     [](Text v, Settings& s) { return ParseCount(v, 1, 256, s.policy.workers); }, "--threads N"},
    {"concurrency", "16",
     "A ConcurrentProcessor's calls at once, in each thread. Also concurrency.<processor>.",
     [](Text v, Settings& s) { return ParseConcurrency(v, s.concurrency.for_all.emplace()); }},
    {"standbys", "1", "How many other processes keep a warm copy of each partition.",
     [](Text v, Settings& s) { return ParseCount(v, 0, 16, s.policy.standbys); }},
    {"ownership", "zookeeper", "Through what processes share partitions: zookeeper or kafka.",
     [](Text v, Settings& s) {
       return Choose(v, {{"zookeeper", OwnershipKind::kZooKeeper}, {"kafka", OwnershipKind::kKafka}}, s.ownership);
     }},
    {"until_end", "false", "Exit once the input is consumed and committed.",
     [](Text v, Settings& s) {
       return Choose(v, {{"true", true}, {"false", false}}, s.policy.until_end);
     }, "--until-end"},
    {"start", "earliest", "Where a new processor starts: earliest or latest.",
     [](Text v, Settings& s) {
       return Choose(v, {{"earliest", false}, {"latest", true}}, s.policy.start_at_latest);
     }},
    {"on_error", "",
     "For a failing record: stop (default), dead_letter, skip or event. Also on_error.<processor>.",
     [](Text v, Settings& s) { return ParseErrorPolicy(v, s.on_error.for_all.emplace()); }},
    {"skip", "", "Go past trouble at these places, as PROCESSOR:TOPIC:PARTITION:OFFSET,...",
     [](Text v, Settings& s) { return ParseSkips(v, s.policy.skips); }},
    {"partitioner", "murmur2", "How keys map to output partitions: murmur2, fnv1a or crc32.",
     [](Text v, Settings& s) {
       using enum kafka::Partitioner;
       return Choose(v, {{"murmur2", kMurmur2}, {"fnv1a", kFnv1a}, {"crc32", kCrc32}},
                     s.kafka.partitioner);
     }},
    {"join.check", "on", "Whether joined topics must place keys alike: on or off.",
     [](Text v, Settings& s) {
       return Choose(v, {{"on", true}, {"off", false}}, s.policy.checks_joins);
     }},
    {"checkpoint.interval", "1s", "The longest that a processed record waits for its checkpoint.",
     [](Text v, Settings& s) {
       return ParseDuration(v, absl::Milliseconds(1), s.policy.interval);
     }},
    {"checkpoint.linger", "10ms", "How long outputs wait when the input is caught up.",
     [](Text v, Settings& s) {
       s.policy.linger_with_flush = true;
       return ParseDuration(v, absl::ZeroDuration(), s.policy.linger);
     }},
    {"checkpoint.buffer", "16MiB", "Outputs and changed rows of this size force a checkpoint.",
     [](Text v, Settings& s) {
       s.buffer_given = true;
       return ParseSize(v, "1KiB", "1GiB", s.policy.buffer_bytes);
     }},
    {"memory", "", "For tables, buffers and prefetch. By default, 2/3 of the container's limit.",
     [](Text v, Settings& s) { return ParseSize(v, "96MiB", "64TiB", s.memory_bytes); }},
    {"state_dir", "", "Where the local cache is. By default, in the user's cache folder.",
     [](Text v, Settings& s) {
       return v.empty() ? Expected("a folder", v) : Assign(v, s.state_dir);
     }, "--state-dir DIR"},
    {"cache", "on", "Whether state is copied to local disk, for restarts and to spill: on or off.",
     [](Text v, Settings& s) {
       return Choose(v, {{"on", true}, {"off", false}}, s.cache);
     }},
    {"cache.interval", "5s", "How often changed rows go to the local cache, given time to spare.",
     [](Text v, Settings& s) {
       return ParseDuration(v, absl::Milliseconds(1), s.policy.cache_interval);
     }},
    {"shutdown.timeout", "4s", "The longest that stopping may take.",
     [](Text v,
        Settings& s) { return ParseDuration(v, absl::Milliseconds(100), s.shutdown_timeout); }},
    {"zookeeper.session_timeout", "6s", "How long a silent owner keeps its partitions.",
     [](Text v, Settings& s) {
       return ParseDuration(v, absl::Milliseconds(500), s.zookeeper.session_timeout);
     }},
    {"group.session_timeout", "6s", "The same, with ownership=kafka.",
     [](Text v,
        Settings&
            s) { return ParseDuration(v, absl::Milliseconds(500), s.group_session_timeout); }},
    {"zookeeper.digest", "", "USER:PASSWORD, to protect the app's nodes from other clients.",
     [](Text v, Settings& s) {
       if (v.find(':') == std::string::npos)
         return absl::InvalidArgumentError("expected USER:PASSWORD");
       return Assign(v, s.zookeeper.digest);
     }},
    {"registry.url", "", "The schema registry, as URL[,URL...]",
     [](Text v, Settings& s) { return ParseUrls(v, s.registry.urls); }, "", "SCHEMA_REGISTRY_URL"},
    {"registry.user", "", "For basic authentication.",
     [](Text v, Settings& s) { return Assign(v, s.registry.user); }},
    {"registry.password", "", "Better given as PISTE_REGISTRY_PASSWORD.",
     [](Text v, Settings& s) { return Assign(v, s.registry.password); }},
    {"registry.ca", "", "A PEM file of the CAs to trust, in place of the system's.",
     [](Text v, Settings& s) { return Assign(v, s.registry.ca_file); }},
    {"registry.certificate", "", "A PEM file with the client's certificate.",
     [](Text v, Settings& s) { return Assign(v, s.registry.certificate_file); }},
    {"registry.key", "", "A PEM file with its key.",
     [](Text v, Settings& s) { return Assign(v, s.registry.key_file); }},
    {"registry.key_password", "", "Better given as PISTE_REGISTRY_KEY_PASSWORD.",
     [](Text v, Settings& s) { return Assign(v, s.registry.key_password); }},
    {"registry.timeout", "5s", "The longest that one request may take.",
     [](Text v,
        Settings& s) { return ParseDuration(v, absl::Milliseconds(10), s.registry.timeout); }},
    {"registry.auto_register", "false", "Whether the app registers schemas that it writes with.",
     [](Text v, Settings& s) {
       return Choose(v, {{"true", true}, {"false", false}}, s.registry.auto_register);
     }},
    {"log.level", "info", "The least that is logged: info, warning or error.",
     [](Text v, Settings& s) {
       using enum engine::Severity;
       return Choose(v, {{"info", kInfo}, {"warning", kWarning}, {"error", kError}}, s.log.level);
     }},
    {"log.format", "text", "How a log line looks: text or json.",
     [](Text v, Settings& s) { return Choose(v, {{"text", false}, {"json", true}}, s.log.json); }},
    {"log.file", "", "A file to append the log to, in place of stderr.",
     [](Text v, Settings& s) { return Assign(v, s.log.file); }, "-l,--log-file FILE"},
    {"http", "", "Where to serve metrics, health and state. Loopback unless a host is named.",
     [](Text v, Settings& s) { return AssignChecked(v, monitor::CheckAddress, s.http.address); },
     "--http [HOST:]PORT"},
    {"http.advertised", "", "HOST:PORT by which others reach it. By default, its host and port.",
     [](Text v, Settings& s) { return AssignChecked(v, monitor::CheckAddress, s.http.advertised); }},
    {"http.token", "", "Needed to read state off loopback. Better given as PISTE_HTTP_TOKEN.",
     [](Text v, Settings& s) { return AssignChecked(v, monitor::CheckToken, s.http.token); }},
    {"http.stuck_after", "30s", "How long one call may take before /healthz calls it stuck.",
     [](Text v, Settings& s) { return ParseDuration(v, absl::Milliseconds(100), s.http.stuck_after); }},
    {"pid_file", "", "The file by which stop and restart find the process.",
     [](Text v, Settings& s) { return Assign(v, s.supervision.pid_file); }, "-p,--pid-file FILE"},
    {"workers", "0", "How many supervised processes do the work: a number or per-partition.",
     [](Text v, Settings& s) { return ParseWorkers(v, s.supervision.workers); }, "--workers N"},
    {"heartbeat.topic", "", "A topic on which each process says that it is alive.",
     [](Text v, Settings& s) { return Assign(v, s.supervision.heartbeat_topic); }},
    {"heartbeat.interval", "10s", "How often it says so.",
     [](Text v, Settings& s) {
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
    return Within("setting " + key, ParseErrorPolicy(value, settings.on_error.Add(after_prefix)));
  if (key.starts_with("concurrency.") && !after_prefix.empty())
    return Within("setting " + key,
                  ParseConcurrency(value, settings.concurrency.Add(after_prefix)));
  if (key.starts_with("kafka.")) {
    kafka::SetProperty(after_prefix, value, settings.kafka.properties);
    return Within("setting " + key, kafka::CheckProperty(after_prefix, value));
  }
  const auto* known = std::ranges::find(kSettings, key, &Setting::key);
  if (known == kSettings.end()) {
    std::vector<std::string> keys;
    keys.reserve(kSettings.size());
    for (const Setting& setting : kSettings) keys.emplace_back(setting.key);
    return absl::InvalidArgumentError(fmt::format(
        "unknown setting \"{}\".{} --help lists the settings", key, Suggestion(key, keys)));
  }
  return Within("setting " + key, known->apply(value, settings));
}

}  // namespace piste::service
