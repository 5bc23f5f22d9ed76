#pragma once

#include <absl/status/statusor.h>

#include <string>

#include "zookeeper/session.h"

namespace piste::zookeeper {

// The brokers that have registered in /brokers/ids, as HOST:PORT,... Each is given by its first
// listener that speaks `protocol`, which is a value of librdkafka's security.protocol.
absl::StatusOr<std::string> DiscoverBrokers(const Options& options, const std::string& protocol);

}  // namespace piste::zookeeper
