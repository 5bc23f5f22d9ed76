#include "service/ownership.h"

#include "engine/topic_names.h"
#include "errors.h"
#include "group/group_ownership.h"
#include "zookeeper/ephemeral_ownership.h"

namespace piste::service {
namespace {

absl::StatusOr<bool> HasMembersInZooKeeper(const zookeeper::Options& options,
                                           const std::string& app) {
  PISTE_ASSIGN_OR_RETURN(const auto session,
                         zookeeper::Session::Connect(options, [](const std::string&) {}));
  const auto members = session->Children(zookeeper::Layout(app).members_folder());
  if (!members.ok() && !absl::IsNotFound(members.status())) return members.status();
  return members.ok() && !members->empty();
}

}  // namespace

bool NeedsKafka(OwnershipKind kind) { return kind == OwnershipKind::kKafka; }

absl::Status CheckServersAreNamed(const Settings& settings) {
  if (!settings.zookeeper.address.empty()) return absl::OkStatus();
  if (settings.ownership == OwnershipKind::kZooKeeper) {
    return absl::InvalidArgumentError(
        "no ZooKeeper is named. Give --zookeeper HOST:PORT, or set ZOOKEEPER_SERVERS, or do "
        "without it by --set ownership=kafka");
  }
  return settings.kafka.brokers.empty() ? kafka::NoBrokers() : absl::OkStatus();
}

// The fleet topic stays when an app moves to ZooKeeper, so members there count for more.
absl::StatusOr<OwnershipKind> FindOwnership(const Settings& settings, const std::string& app,
                                            engine::Catalog& catalog) {
  if (settings.ownership != OwnershipKind::kZooKeeper) return settings.ownership;
  PISTE_ASSIGN_OR_RETURN(const engine::Topics fleet_topic,
                         catalog.Describe({engine::FleetName(app)}));
  if (settings.zookeeper.address.empty()) {
    if (!fleet_topic.empty()) return OwnershipKind::kKafka;
    return absl::InvalidArgumentError(
        "no ZooKeeper is named. Give the app's --zookeeper HOST:PORT or ZOOKEEPER_SERVERS, or its "
        "--set ownership=kafka");
  }
  if (fleet_topic.empty()) return OwnershipKind::kZooKeeper;
  PISTE_ASSIGN_OR_RETURN(const bool moved, HasMembersInZooKeeper(settings.zookeeper, app));
  return moved ? OwnershipKind::kZooKeeper : OwnershipKind::kKafka;
}

absl::StatusOr<std::unique_ptr<engine::RemoteOwnership>> OpenOwnership(
    OwnershipKind kind, const Settings& settings, const OwnershipTerms& terms) {
  if (kind == OwnershipKind::kKafka) {
    return group::GroupOwnership::Open(*terms.site, *terms.catalog, terms.app,
                                       settings.group_session_timeout, terms.report, terms.wake,
                                       terms.sessions_folder);
  }
  zookeeper::Options options = settings.zookeeper;
  options.sessions_folder = terms.sessions_folder;
  return zookeeper::EphemeralOwnership::Open(options, terms.app, terms.report, terms.wake);
}

}  // namespace piste::service
