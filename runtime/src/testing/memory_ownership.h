#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "engine/ports/ownership.h"

namespace piste::testing {

// ZooKeeper in memory: sessions, and their ephemeral nodes.
struct MemoryZooKeeper {
  static constexpr std::chrono::seconds kSessionTimeout{6};

  struct Node {
    uint64_t session;
    engine::Seat seat;  // With both a tenure and a holder.
  };
  struct Announcement {
    std::string name;
    engine::Member member;
  };

  void ExpireSilentSessions(engine::Time now);
  void EndSession(uint64_t session);
  void Wipe() {
    last_heard.clear();
    nodes.clear();
    announcements.clear();
  }

  std::map<uint64_t, engine::Time> last_heard;
  std::map<engine::PartitionId, Node> nodes;
  std::map<uint64_t, Announcement> announcements;  // By session.
  uint64_t last_number = 0;
};

// The engine's ownership on a MemoryZooKeeper. It learns and does nothing between calls to Sync.
class MemoryOwnership final : public engine::Ownership {
 public:
  MemoryOwnership(MemoryZooKeeper& server, std::string name)
      : server_(server), name_(std::move(name)) {}

  // One exchange with the server. Gives whether the engine has news.
  bool Sync(engine::Time now);
  uint64_t session() const { return session_; }

  void Announce(const engine::Member& self) override { self_ = self; }
  void Want(const engine::PartitionId& partition) override { wanted_.insert(partition); }
  void Release(const engine::PartitionId& partition) override;
  std::shared_ptr<const engine::Fleet> fleet() override { return fleet_; }
  engine::Time lease_end() override { return lease_end_; }

 private:
  engine::Fleet Look() const;

  MemoryZooKeeper& server_;
  std::string name_;
  uint64_t session_ = 0;
  engine::Time lease_end_;
  std::optional<engine::Member> self_;
  std::set<engine::PartitionId> wanted_;
  std::set<engine::PartitionId> released_;  // Since the last Sync.
  std::shared_ptr<const engine::Fleet> fleet_ =
      std::make_shared<const engine::Fleet>(engine::Fleet{.self = name_});
};

}  // namespace piste::testing
