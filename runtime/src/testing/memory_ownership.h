#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "engine/ownership.h"

namespace piste::testing {

// ZooKeeper in memory: sessions, and their ephemeral nodes.
struct MemoryZooKeeper {
  static constexpr std::chrono::seconds kSessionTimeout{6};

  struct Node {
    uint64_t session;
    engine::Seat seat;  // With both a tenure and a holder.
  };

  void ExpireSilentSessions(engine::Time now);
  void EndSession(uint64_t session);
  void Wipe() {
    last_heard.clear();
    nodes.clear();
  }

  std::map<uint64_t, engine::Time> last_heard;
  std::map<engine::PartitionId, Node> nodes;
  uint64_t last_number = 0;
};

// The engine's ownership on a MemoryZooKeeper. It learns and does nothing between calls to Sync.
class MemoryOwnership final : public engine::Ownership {
 public:
  MemoryOwnership(MemoryZooKeeper& server, std::string holder)
      : server_(server), holder_(std::move(holder)) {}

  // One exchange with the server. Gives whether the engine has news.
  bool Sync(engine::Time now);
  uint64_t session() const { return session_; }

  void Want(const engine::PartitionId& partition) override { wanted_.insert(partition); }
  void Release(const engine::PartitionId& partition) override;
  std::shared_ptr<const engine::Seats> seats() override { return seats_; }
  engine::Time lease_end() override { return lease_end_; }

 private:
  MemoryZooKeeper& server_;
  std::string holder_;
  uint64_t session_ = 0;
  engine::Time lease_end_;
  std::set<engine::PartitionId> wanted_;
  std::shared_ptr<const engine::Seats> seats_ = std::make_shared<const engine::Seats>();
};

}  // namespace piste::testing
