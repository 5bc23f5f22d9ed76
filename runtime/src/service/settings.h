#pragma once

#include <absl/status/statusor.h>

#include <chrono>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "engine/plan.h"
#include "kafka/options.h"
#include "registry/remote_registry.h"
#include "zookeeper/session.h"

namespace piste::service {

struct Settings {
  std::string name;
  kafka::Options kafka;
  zookeeper::Options zookeeper;
  registry::Options registry;
  engine::Policy policy;
  // By processor, and under "" for all.
  std::map<std::string, ErrorPolicy> on_error;
  std::map<std::string, int32_t> concurrency;
  bool buffer_given = false;
  size_t memory_bytes = 0;  // 0 for a share of what the process may use.
  bool cache = true;
  std::string state_dir;
  bool owned_through_kafka = false;
  std::chrono::milliseconds group_session_timeout{};
  engine::Duration shutdown_timeout{};
  engine::Severity log_level = engine::Severity::kInfo;
  // The user's own, without their prefix "app.".
  std::map<std::string, std::string, std::less<>> app;
};

struct Setting {
  std::string_view key;
  std::string_view fallback;
  std::string_view help;
  absl::Status (*apply)(const std::string& value, Settings& settings);
};

// All but kafka.* and app.*.
std::span<const Setting> KnownSettings();

Settings DefaultSettings();
absl::Status Apply(const std::string& key, const std::string& value, Settings& settings);

}  // namespace piste::service
