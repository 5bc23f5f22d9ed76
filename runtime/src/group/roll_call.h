#pragma once

#include <absl/status/statusor.h>

#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "kafka/client.h"

namespace piste::group {

// Asks a group's coordinator for its members. It tries the brokers in turn to find that one: when
// librdkafka 2.0.2 does the finding, it keeps to a coordinator that has moved, and can abort the
// process when a connection drops.
class RollCall {
 public:
  // Each member's id, with its client id.
  using Members = std::map<std::string, std::string>;

  RollCall(kafka::Client& client, std::string group, std::chrono::milliseconds patience)
      : client_(client),
        group_(std::move(group)),
        patience_ms_(static_cast<int>(patience.count())) {}

  // Asks one broker, and blocks. After an error, the next call asks another.
  absl::StatusOr<Members> Ask();
  // Whether the last error leaves a broker that has not been tried.
  bool searching() const { return !candidates_.empty(); }

 private:
  absl::Status ListBrokers();
  absl::StatusOr<Members> Describe(int32_t broker);

  kafka::Client& client_;
  const std::string group_;
  const int patience_ms_;
  std::vector<int32_t> candidates_;  // The last is asked next.
};

}  // namespace piste::group
