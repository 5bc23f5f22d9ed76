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
  std::erase_if(nodes, [&](const auto& node) { return node.second.session == session; });
}

bool MemoryOwnership::Sync(engine::Time now) {
  if (!server_.last_heard.contains(session_)) session_ = ++server_.last_number;
  server_.last_heard[session_] = now;
  const bool had_lapsed =
      std::exchange(lease_end_, now + MemoryZooKeeper::kSessionTimeout * 2 / 3) <= now;

  std::erase_if(server_.nodes, [&](const auto& node) {
    return node.second.session == session_ && !wanted_.contains(node.first);
  });
  engine::Seats seats;
  for (const engine::PartitionId& partition : wanted_) {
    const auto& node =
        server_.nodes
            .try_emplace(partition,
                         MemoryZooKeeper::Node{session_, {++server_.last_number, holder_}})
            .first->second;
    seats[partition] = node.session == session_ ? engine::Seat{.tenure = node.seat.tenure}
                                                : engine::Seat{.holder = node.seat.holder};
  }
  if (seats == *seats_) return had_lapsed;
  seats_ = std::make_shared<const engine::Seats>(std::move(seats));
  return true;
}

void MemoryOwnership::Release(const engine::PartitionId& partition) {
  wanted_.erase(partition);
  engine::Seats seats = *seats_;
  seats.erase(partition);
  seats_ = std::make_shared<const engine::Seats>(std::move(seats));
}

}  // namespace piste::testing
