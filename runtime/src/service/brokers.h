#pragma once

#include <absl/status/statusor.h>

#include "service/settings.h"

namespace piste::service {

// Whether an app knows where to turn.
absl::Status CheckServersAreNamed(const Settings& settings);

// The settings' Kafka options. If they name no brokers, ZooKeeper is asked for them.
absl::StatusOr<kafka::Options> FindBrokers(const Settings& settings);

}  // namespace piste::service
