#pragma once

#include <absl/status/statusor.h>

#include "service/settings/settings.h"

namespace piste::service {

// The settings' Kafka options. If they name no brokers, ZooKeeper is asked for them.
absl::StatusOr<kafka::Options> FindBrokers(const Settings& settings);

}  // namespace piste::service
