#include "service/brokers.h"

#include "zookeeper/brokers.h"

namespace piste::service {

absl::StatusOr<kafka::Options> FindBrokers(const Settings& settings) {
  kafka::Options options = settings.kafka;
  if (!options.brokers.empty()) return options;
  if (settings.zookeeper.address.empty()) return kafka::NoBrokers();
  const auto protocol = options.properties.find("security.protocol");
  const absl::StatusOr<std::string> brokers = zookeeper::DiscoverBrokers(
      settings.zookeeper, protocol != options.properties.end() ? protocol->second : "plaintext");
  if (!brokers.ok()) return brokers.status();
  options.brokers = *brokers;
  return options;
}

}  // namespace piste::service
