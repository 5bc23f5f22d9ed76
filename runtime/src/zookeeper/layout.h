#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "engine/ports/fleet.h"
#include "zookeeper/mirror.h"
#include "zookeeper/standing.h"

namespace piste::zookeeper {

// An app's nodes, as one process reads and writes them:
//
//   /piste/<app>/fleet.members/<name>     a member. No processor's name has a dot.
//   /piste/<app>/<processor>/<partition>  a seat
class Layout {
 public:
  // Draws the process's name.
  explicit Layout(const std::string& app);

  const std::string& self() const { return self_; }
  const std::string& members_folder() const { return members_; }
  std::set<std::string> Folders(const Wishes& wishes) const;

  // What makes the nodes match the wishes, as far as others' nodes allow.
  std::optional<Session::Write> MemberWrite(const engine::Member& self, const Nodes& nodes) const;
  std::vector<Session::Write> SeatWrites(const Wishes& wishes, const Nodes& nodes) const;

  // Nodes that have no place in the layout are left out.
  engine::Fleet FleetIn(const Nodes& nodes, const engine::Member& self) const;

 private:
  std::optional<engine::PartitionId> SeatAt(const std::string& path) const;

  std::string app_;  // Ends in a slash.
  std::string members_;
  std::string self_;
  std::string seat_data_;
};

}  // namespace piste::zookeeper
