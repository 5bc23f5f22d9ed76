#pragma once

#include <absl/status/statusor.h>

#include <chrono>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <string_view>

#include "engine/plan.h"
#include "kafka/options.h"
#include "monitor/options.h"
#include "registry/remote_registry.h"
#include "service/settings/per_processor.h"
#include "zookeeper/session.h"

namespace piste::service {

// What an app's command line asks for, besides settings.
struct Command {
  enum class Verb { kStart, kStop, kRestart, kReplay };

  Verb verb = Verb::kStart;
  bool daemon = false;
  bool shows_version = false;
  std::string replay_to;  // As it was typed. Empty for the end.
  bool replay_publishes = false;
  bool replay_allows_gaps = false;
};

class LentLogger;

struct LogOptions {
  engine::Severity level = engine::Severity::kInfo;
  bool json = false;
  std::string file;
  std::shared_ptr<LentLogger> logger;
};

struct Supervision {
  static constexpr int32_t kPerPartition = -1;
  static constexpr int32_t kMaxWorkers = 256;

  std::string pid_file;
  int32_t workers = 0;
  std::string heartbeat_topic;
  engine::Duration heartbeat_interval{};
};

enum class OwnershipKind { kZooKeeper, kKafka };

struct Settings {
  Command command;
  std::string config_file;
  std::map<std::string, std::string> places;  // By key: its variable, or its FILE:LINE.
  std::string name;
  kafka::Options kafka;
  zookeeper::Options zookeeper;
  registry::Options registry;
  engine::Policy policy;
  PerProcessor<ErrorPolicy> on_error;
  PerProcessor<int32_t> concurrency;
  bool buffer_given = false;
  size_t memory_bytes = 0;  // 0 for a share of what the process may use.
  bool cache = true;
  std::string state_dir;
  OwnershipKind ownership = OwnershipKind::kZooKeeper;
  std::chrono::milliseconds group_session_timeout{};
  engine::Duration shutdown_timeout{};
  std::set<std::string> processors;  // Empty for all.
  LogOptions log;
  monitor::Options http;
  Supervision supervision;
  // Changes to conventions, by "<topic>.<part>".
  std::map<std::string, std::string> events;
  // The user's own, without their prefix "app.".
  std::map<std::string, std::string, std::less<>> app;
};

struct Setting {
  std::string_view key;
  std::string_view fallback;
  std::string_view help;
  absl::Status (*apply)(const std::string& value, Settings& settings);
  // Its own flag, if it has one, such as "-l,--log-file FILE". One that takes no value means true.
  std::string_view flag = {};
  // A variable that it has besides PISTE_<KEY>.
  std::string_view variable = {};
};

// All but kafka.* and app.*.
std::span<const Setting> KnownSettings();

Settings DefaultSettings();
absl::Status Apply(const std::string& key, const std::string& value, Settings& settings);

}  // namespace piste::service
