// Processes that do as the plan says, each on its own view of the fleet.
#pragma once

#include <map>
#include <string>
#include <utility>

#include "engine/sharing/assignment.h"
#include "simulator/dice.h"

namespace piste::engine {

class FleetModel {
 public:
  // Fleets that are settled with kStale have processes that act on old views.
  enum class Views { kFresh, kStale };

  FleetModel(simulator::Dice& dice, int standbys) : dice_(dice), standbys_(standbys) {}

  void Join(const std::string& name, const Member& member) { fleet.members[name] = member; }
  // What its predecessor had is its cache.
  void Succeed(const std::string& name, Member member) {
    member.cached.clear();
    for (const auto& [id, warmth] : std::exchange(member.copies, {})) member.cached.insert(id);
    Join(name, member);
  }
  void Kill(const std::string& name) {
    fleet.members.erase(name);
    std::erase_if(fleet.seats, [&](const auto& seat) { return seat.second.member == name; });
  }

  // Runs until no process has anything left to do. False if that time never comes.
  bool Settle(Views views) {
    moves = cold_moves = loads = 0;
    std::map<std::string, Assignment> seen;
    for (int round = 0; round < 300; ++round) {
      const Assignment plan = Assign(fleet, standbys_);
      if (IsDone(plan)) return true;
      for (auto& [name, member] : fleet.members) {
        if (views == Views::kFresh || !seen.contains(name) || dice_.OneIn(2)) seen[name] = plan;
        if (dice_.OneIn(3)) continue;
        for (const auto& [id, placement] : seen[name]) {
          if (member.Runs(id) && !dice_.OneIn(3)) Act(name, id, placement);
        }
      }
    }
    return false;
  }

  Fleet fleet;
  // Of the last Settle: seats given up, those of them whose taker was not warm, and copies begun.
  int moves = 0;
  int cold_moves = 0;
  int loads = 0;

 private:
  bool Holds(const std::string& name, const PartitionId& id) const {
    const auto seat = fleet.seats.find(id);
    return seat != fleet.seats.end() && seat->second.member == name;
  }

  Warmth WarmthOf(const std::string& name, const PartitionId& id) const {
    const auto member = fleet.members.find(name);
    if (member == fleet.members.end() || !member->second.copies.contains(id)) return Warmth::kCold;
    return member->second.copies.at(id);
  }

  bool IsDone(const Assignment& plan) const {
    for (const auto& [id, placement] : plan) {
      for (const auto& [name, member] : fleet.members) {
        const bool owns = placement.owner == name;
        const bool keeps = owns || placement.followers.contains(name);
        if (owns != Holds(name, id)) return false;
        if (WarmthOf(name, id) != (keeps ? Warmth::kWarm : Warmth::kCold)) return false;
      }
    }
    return true;
  }

  void Act(const std::string& name, const PartitionId& id, const Placement& placement) {
    auto& copies = fleet.members.at(name).copies;
    const bool owns = placement.owner == name;
    if (Holds(name, id) && !owns) {
      fleet.seats.erase(id);
      ++moves;
      if (WarmthOf(placement.owner, id) != Warmth::kWarm) ++cold_moves;
    } else if (owns && !Holds(name, id)) {
      fleet.seats.try_emplace(id, Seat{.member = name});
    } else if (!owns && !placement.followers.contains(name)) {
      copies.erase(id);
    } else if (copies.try_emplace(id, Warmth::kWarming).second) {
      ++loads;
      fleet.members.at(name).cached.erase(id);
    } else {
      copies[id] = Warmth::kWarm;
    }
  }

  simulator::Dice& dice_;
  const int standbys_;
};

}  // namespace piste::engine
