#include "zookeeper/brokers.h"

#include <absl/strings/match.h>
#include <absl/strings/str_join.h>

#include <optional>
#include <vector>

#include "errors.h"
#include "piste_zookeeper.pb.h"
#include "stored_json.h"

namespace piste::zookeeper {
namespace {

std::optional<std::string> Address(const std::string& json, const std::string& protocol) {
  stored::BrokerRegistration broker;
  if (!FromStoredJson(json, broker)) return std::nullopt;
  for (const std::string& endpoint : broker.endpoints()) {
    const size_t scheme_end = endpoint.find("://");
    const auto spoken =
        broker.listener_security_protocol_map().find(endpoint.substr(0, scheme_end));
    if (scheme_end != std::string::npos &&
        spoken != broker.listener_security_protocol_map().end() &&
        absl::EqualsIgnoreCase(spoken->second, protocol)) {
      return endpoint.substr(scheme_end + 3);
    }
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<std::string> DiscoverBrokers(const Options& options, const std::string& protocol) {
  PISTE_ASSIGN_OR_RETURN(const auto session, Session::Connect(options, [](const std::string&) {}));
  const auto ids = session->Children("/brokers/ids");
  if (!ids.ok() && !absl::IsNotFound(ids.status())) return ids.status();

  std::vector<std::string> addresses;
  for (const std::string& id : ids.value_or(std::vector<std::string>())) {
    const auto node = session->Read("/brokers/ids/" + id);
    if (const auto address = node.ok() ? Address(node->data, protocol) : std::nullopt)
      addresses.push_back(*address);
  }
  if (!addresses.empty()) return absl::StrJoin(addresses, ",");
  return absl::NotFoundError(fmt::format(
      "no {} broker is registered in ZooKeeper at {}, and from Kafka 4 on none ever is. Give "
      "--brokers HOST:PORT, or set KAFKA_BROKERS",
      protocol, options.address));
}

}  // namespace piste::zookeeper
