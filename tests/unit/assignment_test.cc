#include "engine/sharing/assignment.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <set>
#include <string>

namespace piste::engine {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::SizeIs;

// Members run one processor, and each is on a host of its own.
class AssignmentTest : public ::testing::Test {
 protected:
  Member& Join(const std::string& name, int32_t partitions = 1) {
    return fleet_.members[name] = {.host = name, .processors = {{"p", partitions}}};
  }
  void Copy(const std::string& name, int32_t number, Warmth warmth = Warmth::kWarm) {
    fleet_.members.at(name).copies[{"p", number}] = warmth;
  }
  void Hold(const std::string& name, int32_t number) {
    fleet_.seats[{"p", number}] = {.member = name};
    Copy(name, number);
  }
  Placement Plan(int32_t number, int standbys = 1) const {
    return Assign(fleet_, standbys).at({"p", number});
  }

  Fleet fleet_;
};

TEST_F(AssignmentTest, HasEntriesOnlyForWhatAMemberRuns) {
  EXPECT_THAT(Assign(fleet_, 1), IsEmpty());
  Join("a", 4).pinned = {2, 9};
  EXPECT_EQ(Assign(fleet_, 1), (Assignment{{{"p", 2}, {.owner = "a"}}}));
}

TEST_F(AssignmentTest, AMoveWaitsForAWarmTakerAndKeepsToItWhileTheSeatIsFree) {
  Join("a", 2);
  Join("b", 2);
  Hold("a", 0);
  Hold("a", 1);
  EXPECT_EQ(Plan(0, 0), (Placement{"a", {"b"}}));
  Copy("b", 0, Warmth::kWarming);
  EXPECT_EQ(Plan(0, 0), (Placement{"a", {"b"}}));
  Copy("b", 0);
  EXPECT_EQ(Plan(0, 0), (Placement{"b", {}}));
  fleet_.seats.erase({"p", 0});
  EXPECT_EQ(Plan(0, 0), (Placement{"b", {}}));
  EXPECT_EQ(Plan(1, 0), (Placement{"a", {}}));
}

TEST_F(AssignmentTest, MovesWhatTheTakerHasACopyOf) {
  Join("a", 3);
  Join("b", 3);
  for (const int32_t number : {0, 1, 2}) Hold("a", number);
  Copy("b", 1, Warmth::kWarming);
  EXPECT_THAT(Plan(0, 0).followers, IsEmpty());
  EXPECT_THAT(Plan(1, 0).followers, ElementsAre("b"));
}

TEST_F(AssignmentTest, PrefersACacheToNothingAndACopyToACache) {
  Join("a", 3);
  Join("b", 3).cached = {{"p", 2}};
  for (const int32_t number : {0, 1, 2}) Hold("a", number);
  EXPECT_EQ(Plan(2, 0), (Placement{"a", {"b"}}));
  Copy("b", 1, Warmth::kWarming);
  EXPECT_EQ(Plan(1, 0), (Placement{"a", {"b"}}));
  EXPECT_THAT(Plan(2, 0).followers, IsEmpty());
}

TEST_F(AssignmentTest, MovesWhatLeavesTheWorkersEven) {
  Join("a", 8).workers = 2;
  Join("b", 8).workers = 2;
  for (const int32_t number : {0, 2, 4, 5, 7}) Hold("a", number);
  for (const int32_t number : {1, 3, 6}) Hold("b", number);
  for (const int32_t number : {5, 7}) EXPECT_THAT(Plan(number, 0).followers, IsEmpty());
  fleet_.seats.clear();
  for (const int32_t number : {0, 2, 3, 5, 7}) Hold("a", number);
  for (const int32_t number : {1, 4, 6}) Hold("b", number);
  for (const int32_t number : {0, 2}) EXPECT_THAT(Plan(number, 0).followers, IsEmpty());
}

TEST_F(AssignmentTest, AFreeSeatGoesToTheWarmestEvenIfThatOverloadsIt) {
  Join("a", 2);
  Join("b", 2);
  Hold("a", 0);
  Copy("a", 1);
  Copy("b", 1, Warmth::kWarming);
  EXPECT_EQ(Plan(1), (Placement{"a", {"b"}}));
  Copy("b", 1);
  EXPECT_EQ(Plan(1).owner, "b");
}

TEST_F(AssignmentTest, ALeavingHolderWaitsForAnyWarmTaker) {
  Join("a", 2).leaving = true;
  Hold("a", 0);
  EXPECT_EQ(Plan(0), Placement{});
  Join("b", 2);
  Join("c", 2);
  Hold("b", 1);
  EXPECT_EQ(Plan(0), (Placement{"a", {"c"}}));
  Copy("b", 0);
  EXPECT_EQ(Plan(0), (Placement{"b", {"c"}}));
}

TEST_F(AssignmentTest, AStrangersSeatHasFollowersAndNoOwner) {
  Join("a");
  fleet_.members["idle"] = {};
  for (const char* stranger : {"", "gone", "idle"}) {
    fleet_.seats[{"p", 0}] = {.member = stranger};
    EXPECT_EQ(Plan(0), (Placement{"", {"a"}})) << stranger;
  }
}

TEST_F(AssignmentTest, PinnedTakersComeFirst) {
  Join("a");
  Hold("a", 0);
  Join("b").pinned = {0};
  Join("c").pinned = {0};
  EXPECT_EQ(Plan(0, 0), (Placement{"a", {"b", "c"}}));
  Copy("c", 0);
  EXPECT_EQ(Plan(0, 0), (Placement{"c", {"b"}}));
  fleet_.seats[{"p", 0}] = {.member = "b"};
  EXPECT_EQ(Plan(0, 0), (Placement{"b", {"c"}}));
  EXPECT_EQ(Plan(0, 2), (Placement{"b", {"a", "c"}}));
}

TEST_F(AssignmentTest, AFullProcessFollowsOnlyWhatItIsToTake) {
  Join("a", 2);
  Join("b", 2).full = true;
  Hold("a", 0);
  Hold("a", 1);
  EXPECT_THAT(Plan(0).followers, ElementsAre("b"));
  EXPECT_THAT(Plan(1).followers, IsEmpty());
}

TEST_F(AssignmentTest, AStandbyMovesToAnotherHostOnceItIsWarmThere) {
  Join("a");
  Join("b").host = "a";
  Hold("a", 0);
  Copy("b", 0);
  EXPECT_THAT(Plan(0).followers, ElementsAre("b"));
  Join("c");
  EXPECT_THAT(Plan(0).followers, ElementsAre("b", "c"));
  Copy("c", 0);
  EXPECT_THAT(Plan(0).followers, ElementsAre("c"));
}

TEST_F(AssignmentTest, SmallProcessorsAreSpreadTogether) {
  for (const char* name : {"a", "b", "c", "d", "e"}) {
    for (int i = 0; i < 10; ++i) fleet_.members[name].processors[std::to_string(i)] = 1;
  }
  std::multiset<std::string> owners;
  for (const auto& [id, placement] : Assign(fleet_, 1)) owners.insert(placement.owner);
  EXPECT_THAT(owners, ElementsAre("a", "a", "b", "b", "c", "c", "d", "d", "e", "e"));
}

TEST_F(AssignmentTest, MembersThatSeeFewerPartitionsGetNoneOfTheNewOnes) {
  Join("a", 2);
  Join("b", 4);
  for (const int32_t number : {2, 3}) EXPECT_EQ(Plan(number), (Placement{"b", {}}));
  for (const int32_t number : {0, 1}) EXPECT_THAT(Plan(number).followers, SizeIs(1));
}

}  // namespace
}  // namespace piste::engine
