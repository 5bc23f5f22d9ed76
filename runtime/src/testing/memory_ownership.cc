#include "testing/memory_ownership.h"

#include <utility>

namespace piste::testing {

void MemoryZooKeeper::ExpireSilentSessions(engine::Time now) {
  for (const auto& [session, heard] : std::map(last_heard)) {
    if (now >= heard + kSessionTimeout) EndSession(session);
  }
}

void MemoryZooKeeper::EndSession(uint64_t session) {
  last_heard.erase(session);
  announcements.erase(session);
  std::erase_if(nodes, [&](const auto& node) { return node.second.session == session; });
}

bool MemoryOwnership::Sync(engine::Time now) {
  if (!server_.last_heard.contains(session_)) session_ = ++server_.last_number;
  server_.last_heard[session_] = now;
  const bool had_lapsed =
      std::exchange(lease_end_, now + engine::LeaseWithin(MemoryZooKeeper::kSessionTimeout)) <= now;

  for (const engine::PartitionId& partition : std::exchange(released_, {})) {
    const auto node = server_.nodes.find(partition);
    if (node != server_.nodes.end() && node->second.session == session_) server_.nodes.erase(node);
  }
  for (const engine::PartitionId& partition : wanted_) {
    server_.nodes.try_emplace(
        partition, MemoryZooKeeper::Node{session_, {++server_.last_number, name_, name_}});
  }
  if (self_) server_.announcements[session_] = {name_, *self_};
  engine::Fleet fleet = Look();
  if (fleet == *fleet_) return had_lapsed;
  fleet_ = std::make_shared<const engine::Fleet>(std::move(fleet));
  return true;
}

engine::Fleet MemoryOwnership::Look() const {
  engine::Fleet fleet{.self = name_};
  for (const auto& [session, announcement] : server_.announcements)
    fleet.members[announcement.name] = announcement.member;
  for (const auto& [partition, node] : server_.nodes) {
    const bool announced = self_ && self_->processors.contains(partition.processor);
    if (!announced && node.session != session_) continue;
    engine::Seat& seat = fleet.seats[partition] = node.seat;
    if (node.session == session_) {
      seat.holder.clear();
    } else {
      seat.tenure = 0;
    }
  }
  return fleet;
}

void MemoryOwnership::Release(const engine::PartitionId& partition) {
  if (wanted_.erase(partition) > 0) released_.insert(partition);
  fleet_ = engine::WithoutOwnSeat(fleet_, partition);
}

}  // namespace piste::testing
