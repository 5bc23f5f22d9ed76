// What holds of the plan for any fleet. PISTE_FLEETS sets how many seeded fleets are tried.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <string>

#include "engine/sharing/assignment.h"
#include "unit/fleet_model.h"

namespace piste::engine {
namespace {

using simulator::Dice;
using Views = FleetModel::Views;
using Processors = std::map<std::string, int32_t>;

template <class Check>
void ForEachSeed(Check check) {
  const char* fleets = std::getenv("PISTE_FLEETS");
  const uint64_t seeds = fleets == nullptr ? 60 : std::stoull(fleets);
  for (uint64_t seed = 0; seed < seeds && !::testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Dice dice(seed);
    check(dice);
  }
}

Processors AnyProcessors(Dice& dice, int most) {
  Processors processors;
  for (int i = dice.Between(1, most); i > 0; --i)
    processors["p" + std::to_string(i)] = dice.Pick({1, 1, 2, 3, 4, 7, 12});
  return processors;
}

std::string NewName(Dice& dice) { return std::to_string(dice.Below(1'000'000'000)); }

std::string AnyMember(Dice& dice, const Fleet& fleet) {
  return std::next(fleet.members.begin(), dice.Below(std::ssize(fleet.members)))->first;
}

void JoinSharers(FleetModel& model, Dice& dice, const Processors& processors, int count,
                 int most_workers) {
  for (; count > 0; --count) {
    const std::string name = NewName(dice);
    model.Join(name,
               {.host = name, .workers = dice.Between(1, most_workers), .processors = processors});
  }
}

// Of one processor, or of all.
int Held(const Fleet& fleet, const std::string& name, const std::string& processor = "") {
  return static_cast<int>(std::ranges::count_if(fleet.seats, [&](const auto& seat) {
    return seat.second.member == name && (processor.empty() || seat.first.processor == processor);
  }));
}

// For members that all run the same processors.
void ExpectEven(const Fleet& fleet) {
  int workers = 0;
  for (const auto& [name, member] : fleet.members) workers += member.workers;
  for (const auto& [name, member] : fleet.members) {
    for (const auto& [processor, partitions] : member.processors) {
      EXPECT_LT(std::abs(Held(fleet, name, processor) * workers - partitions * member.workers),
                workers);
    }
    for (const auto& [other_name, other] : fleet.members) {
      if (other.workers != member.workers) continue;
      EXPECT_LE(Held(fleet, name), Held(fleet, other_name) + 1);
    }
  }
}

void ExpectStandbys(const Fleet& fleet, int standbys) {
  for (const auto& [id, placement] : Assign(fleet, standbys)) {
    if (placement.owner.empty()) continue;
    const std::string& home = fleet.members.at(placement.owner).host;
    int pinned = 0;
    int willing = 0;
    bool elsewhere = false;
    for (const auto& [name, member] : fleet.members) {
      if (name == placement.owner || member.leaving || !member.Runs(id)) continue;
      if (!member.pinned.empty()) ++pinned;
      if (!member.pinned.empty() || member.full) continue;
      ++willing;
      elsewhere |= member.host != home;
    }
    EXPECT_EQ(std::ssize(placement.followers), std::clamp(standbys, pinned, pinned + willing));
    if (standbys == 0 || pinned > 0) continue;
    const auto away = [&](const std::string& name) { return fleet.members.at(name).host != home; };
    EXPECT_EQ(std::ranges::any_of(placement.followers, away), elsewhere);
  }
}

TEST(AssignmentPropertyTest, SharersSettleEvenlyWhateverTheyHaveSeen) {
  ForEachSeed([](Dice& dice) {
    const int standbys = dice.Between(0, 3);
    const int most_workers = dice.Pick({1, 4});
    const Processors processors = AnyProcessors(dice, 4);
    FleetModel model(dice, standbys);
    for (int change = 0; change < 3; ++change) {
      if (change > 0 && dice.OneIn(2)) model.Kill(AnyMember(dice, model.fleet));
      JoinSharers(model, dice, processors, dice.Between(1, 3), most_workers);
      ASSERT_TRUE(model.Settle(Views::kStale));
      ExpectEven(model.fleet);
      ExpectStandbys(model.fleet, standbys);
    }
  });
}

TEST(AssignmentPropertyTest, AnyFleetSettlesAndNoSeatIsGivenUpForAColdTaker) {
  ForEachSeed([](Dice& dice) {
    const int standbys = dice.Between(0, 3);
    const Processors processors = AnyProcessors(dice, 3);
    FleetModel model(dice, standbys);
    model.Join("stays", {.processors = processors});
    for (int change = 0; change < 6; ++change) {
      Member member{.host = dice.Pick({"", "near", "far"}),
                    .workers = dice.Between(1, 4),
                    .processors = processors,
                    .full = dice.OneIn(5)};
      if (dice.OneIn(4)) member.pinned = {dice.Below(3), dice.Below(3)};
      if (dice.OneIn(4)) member.processors.erase("p1");
      for (int i = dice.Below(8); i > 0; --i)
        member.cached.insert({dice.Pick({"p1", "p2"}), dice.Below(12)});
      if (dice.OneIn(6) && processors.contains("p2")) member.processors["p2"] = 1;
      model.Join(NewName(dice), member);
      const std::string leaver = AnyMember(dice, model.fleet);
      if (dice.OneIn(3) && leaver != "stays") model.fleet.members[leaver].leaving = true;

      const Views views = dice.Pick({Views::kFresh, Views::kStale});
      ASSERT_TRUE(model.Settle(views));
      EXPECT_TRUE(views == Views::kStale || model.cold_moves == 0);
      ExpectStandbys(model.fleet, standbys);
      for (const auto& [id, placement] : Assign(model.fleet, standbys)) {
        const Member& owner = model.fleet.members.at(placement.owner);
        EXPECT_TRUE(owner.Runs(id) && !owner.leaving);
      }
    }
  });
}

TEST(AssignmentPropertyTest, AJoinMovesOnlyWhatTheNewcomerGets) {
  ForEachSeed([](Dice& dice) {
    const Processors processors = AnyProcessors(dice, 1);
    FleetModel model(dice, dice.Between(0, 2));
    JoinSharers(model, dice, processors, dice.Between(1, 5), 1);
    ASSERT_TRUE(model.Settle(Views::kFresh));
    model.Join("new", {.host = "new", .processors = processors});
    ASSERT_TRUE(model.Settle(Views::kFresh));
    EXPECT_EQ(model.moves, Held(model.fleet, "new"));
    EXPECT_EQ(model.moves, model.fleet.seats.size() / model.fleet.members.size());
  });
}

// It may also come to own what it has had to load as a standby.
TEST(AssignmentPropertyTest, ASuccessorOwnsWhatItHasCached) {
  int owned = 0;
  int uncached = 0;
  ForEachSeed([&](Dice& dice) {
    const int standbys = dice.Between(0, 2);
    FleetModel model(dice, standbys);
    JoinSharers(model, dice, {{"p", 24}}, dice.Pick({2, 3, 4, 6}), 1);
    ASSERT_TRUE(model.Settle(Views::kFresh));
    for (const auto& [name, unused] : std::map(model.fleet.members)) {
      const Member before = model.fleet.members.at(name);
      model.Kill(name);
      ASSERT_TRUE(model.Settle(Views::kFresh));
      const std::string successor = NewName(dice);
      model.Succeed(successor, before);
      ASSERT_TRUE(model.Settle(Views::kFresh));
      ExpectEven(model.fleet);
      ExpectStandbys(model.fleet, standbys);
      owned += Held(model.fleet, successor);
      for (const auto& [id, seat] : model.fleet.seats) {
        if (seat.member != successor || before.copies.contains(id)) continue;
        EXPECT_GT(standbys, 0) << id.ToString();
        ++uncached;
      }
    }
  });
  EXPECT_LT(uncached, owned / 20);
}

TEST(AssignmentPropertyTest, ALeaveMovesOnlyWhatTheLeaverHad) {
  ForEachSeed([](Dice& dice) {
    FleetModel model(dice, dice.Between(0, 2));
    const Processors processors = AnyProcessors(dice, 1);
    JoinSharers(model, dice, processors, dice.Between(2, 6), 1);
    ASSERT_TRUE(model.Settle(Views::kFresh));
    const std::string leaver = AnyMember(dice, model.fleet);
    const int had = Held(model.fleet, leaver);
    model.fleet.members[leaver].leaving = true;
    ASSERT_TRUE(model.Settle(Views::kFresh));
    EXPECT_EQ(model.moves, had);
  });
}

TEST(AssignmentPropertyTest, AfterAnyDeathTheStandbysMakeAnEvenFleet) {
  ForEachSeed([](Dice& dice) {
    const int standbys = dice.Between(1, 2);
    FleetModel model(dice, standbys);
    const Processors processors = AnyProcessors(dice, 1);
    JoinSharers(model, dice, processors, dice.Between(2, 6), 1);
    ASSERT_TRUE(model.Settle(Views::kStale));
    for (const auto& [dead, member] : model.fleet.members) {
      FleetModel after = model;
      after.Kill(dead);
      for (const auto& [id, placement] : Assign(after.fleet, standbys)) {
        EXPECT_TRUE(after.fleet.members.at(placement.owner).copies.contains(id));
        after.fleet.seats[id] = {.member = placement.owner};
      }
      ExpectEven(after.fleet);
    }
  });
}

}  // namespace
}  // namespace piste::engine
