#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "engine/ports/fleet.h"

namespace piste::zookeeper {

struct Wishes {
  std::optional<engine::Member> self;
  std::set<engine::PartitionId> seats;
};

// What the engine has asked for, and the fleet that it is shown. Its owner locks it.
class Standing {
 public:
  explicit Standing(std::string self);

  // These give whether the wishes have changed.
  bool Announce(const engine::Member& self);
  bool Want(const engine::PartitionId& partition);
  bool Release(const engine::PartitionId& partition);
  const Wishes& wishes() const { return wishes_; }

  // In `seen`, a tenure need only tell one node from the next within a session. It is not shown if
  // other seats are wanted by now than were `granted`, so that those that are asked for together
  // are won together. Gives whether the fleet has changed.
  bool Show(engine::Fleet seen, const Wishes& granted);
  // What is shown may no longer be recent.
  void Outdate();
  // The session has ended.
  void LoseAll();
  std::shared_ptr<const engine::Fleet> fleet();

 private:
  struct Win {
    uint64_t node;
    uint64_t tenure;
  };

  bool Replace(engine::Fleet fleet);

  Wishes wishes_;
  std::map<engine::PartitionId, Win> wins_;
  uint64_t last_tenure_ = 0;
  engine::Fleet fleet_;
  std::shared_ptr<const engine::Fleet> published_;  // Null when it is out of date.
};

}  // namespace piste::zookeeper
