// How processes share partitions, stand by for each other, and hand over.
#include <algorithm>

#include "unit/scene.h"

namespace piste::test {
namespace {

using ::testing::ElementsAre;
using ::testing::Gt;
using ::testing::SizeIs;

// Each process is named by a letter.
class Sharing : public Scene {
 protected:
  // For each partition its owner, or a dash.
  std::string Owners() const {
    std::string owners;
    for (int32_t number = 0; number < kafka.CountPartitions("in"); ++number) {
      const auto node = zookeeper.nodes.find({"sums", number});
      owners += node != zookeeper.nodes.end() ? node->second.seat.member : "-";
    }
    return owners;
  }

  // The owners in the order of the alphabet.
  std::string Shares() const {
    std::string owners = Owners();
    std::ranges::sort(owners);
    return owners;
  }

  std::string Standbys(int32_t number = 0) const {
    std::string standbys;
    for (const auto& [session, announced] : zookeeper.announcements) {
      const auto copy = announced.member.copies.find({"sums", number});
      if (copy != announced.member.copies.end() && copy->second == engine::Warmth::kWarm)
        standbys += announced.name;
    }
    std::erase(standbys, Owners()[number]);
    return standbys;
  }

  int MovedSince(const std::string& before) const {
    const std::string now = Owners();
    int moved = 0;
    for (size_t i = 0; i < now.size(); ++i) moved += now[i] != before[i] ? 1 : 0;
    return moved;
  }

  // Adds 1 in each partition, and gives how many outputs follow.
  size_t Pulse() {
    const size_t before = Read().size();
    for (int32_t number = 0; number < kafka.CountPartitions("in"); ++number)
      Send(std::to_string(number), 1, {"in", number});
    Run(milliseconds(100));
    return Read().size() - before;
  }

  void ExpectEachToHaveCounted(int pulses) {
    Lines expected;
    for (int32_t number = 0; number < kafka.CountPartitions("in"); ++number) {
      for (int sum = 1; sum <= pulses; ++sum) expected.push_back(fmt::format("{}={}", number, sum));
    }
    EXPECT_THAT(Read(), ::testing::UnorderedElementsAreArray(expected));
  }

  // It learns of the fleet, but gets no record of any journal.
  Actor& StartCold(const std::string& name, const Settings& settings = {}) {
    Actor& actor = Launch(name, WithSums(), settings);
    actor.fetches = false;
    Run();
    return actor;
  }

  void FillPartition() {
    for (int key = 0; key < 2000; ++key) Send(std::to_string(key), 1);
    Run(seconds(1));
  }

  const Settings no_standbys_{{"standbys", "0"}};
};

TEST_F(Sharing, ProcessesThatStartTogetherGetEvenShares) {
  kafka.CreateTopic("in", 6);
  for (const char* name : {"A", "B", "C"}) Launch(name);
  EXPECT_EQ(Pulse(), 6U);
  EXPECT_EQ(Shares(), "AABBCC");
  for (int32_t number = 0; number < 6; ++number) EXPECT_THAT(Standbys(number), SizeIs(1));
}

TEST_F(Sharing, AJoinMovesOnlyTheJoinersShareAndTheRestNeverPause) {
  kafka.CreateTopic("in", 6);
  Start("A");
  Start("B");
  Pulse();
  const std::string before = Owners();
  TakeStory();

  Actor& c = Launch("C");
  c.stalled = {MemoryLog::kClaims};
  Run();
  EXPECT_EQ(Pulse(), 4U);
  c.stalled = {};
  Pulse();
  EXPECT_EQ(Shares(), "AABBCC");
  EXPECT_EQ(MovedSince(before), 2);
  EXPECT_THAT(Told("running"), SizeIs(2));
  ExpectEachToHaveCounted(3);
}

TEST_F(Sharing, ALeaveMovesOnlyTheLeaversShare) {
  kafka.CreateTopic("in", 6);
  Start("A");
  Start("B");
  Actor& c = Start("C");
  Pulse();
  const std::string before = Owners();
  TakeStory();

  Leave(c, seconds(2));
  EXPECT_TRUE(c.exited());
  EXPECT_OK(c.result());
  EXPECT_EQ(Pulse(), 6U);
  EXPECT_EQ(Shares(), "AAABBB");
  EXPECT_EQ(MovedSince(before), 2);
  EXPECT_THAT(Told("running"), SizeIs(2));
  ExpectEachToHaveCounted(2);
}

TEST_F(Sharing, MoreProcessesThanPartitionsIsFine) {
  kafka.CreateTopic("in", 2);
  std::vector<Actor*> actors;
  for (const char* name : {"A", "B", "C", "D", "E"}) actors.push_back(&Start(name));
  EXPECT_EQ(Shares(), "AB");
  for (Actor* actor : actors) {
    EXPECT_EQ(Pulse(), 2U);
    Kill(*actor);
  }
  ExpectEachToHaveCounted(5);
}

TEST_F(Sharing, APlannedMoveWaitsUntilTheTakerIsWarm) {
  kafka.CreateTopic("in", 2);
  Start("A", WithSums(), no_standbys_);
  Actor& b = StartCold("B", no_standbys_);
  Run(seconds(60));
  EXPECT_EQ(Pulse(), 2U);
  EXPECT_EQ(Shares(), "AA");

  b.fetches = true;
  Pulse();
  EXPECT_EQ(Shares(), "AB");
  ExpectEachToHaveCounted(2);
}

TEST_F(Sharing, SigtermWorksOnUntilTheTakerIsWarm) {
  Actor& a = Start("A", WithSums(), no_standbys_);
  Actor& b = StartCold("B", no_standbys_);
  Leave(a, seconds(2));
  EXPECT_EQ(Pulse(), 1U);
  EXPECT_FALSE(a.exited());

  b.fetches = true;
  Run();
  EXPECT_TRUE(a.exited());
  EXPECT_EQ(Owners(), "B");
  Pulse();
  ExpectEachToHaveCounted(2);
}

TEST_F(Sharing, SigtermWaitsForAColdTakerOnlyUntilTheDeadline) {
  Actor& a = Start("A");
  StartCold("B");
  Leave(a, seconds(2));
  Run(milliseconds(1999));
  EXPECT_FALSE(a.exited());
  Run(milliseconds(1));
  EXPECT_TRUE(a.exited());
  EXPECT_OK(a.result());
  EXPECT_EQ(Owners(), "B");
}

TEST_F(Sharing, SigtermDoesNotWaitWhenAllAreLeaving) {
  kafka.CreateTopic("in", 2);
  Actor& a = Start("A");
  Actor& b = StartCold("B");
  Leave(a, seconds(2));
  Leave(b, seconds(2));
  EXPECT_TRUE(a.exited() && b.exited());
}

TEST_F(Sharing, AStandbyTakesOverWithoutReadingTheJournalAgain) {
  Actor& a = Start("A");
  const Actor& b = Start("B");
  Pulse();
  EXPECT_EQ(Standbys(), "B");
  Kill(a);
  Pulse();
  EXPECT_THAT(b.journal_reads, ElementsAre(0));
  ExpectEachToHaveCounted(2);
}

TEST_F(Sharing, AFormerOwnerStandsByFromItsLastCheckpoint) {
  kafka.CreateTopic("in", 2);
  const Actor& a = Start("A");
  Pulse();
  Actor& b = Start("B");
  Pulse();
  Kill(b);
  Pulse();
  EXPECT_THAT(a.journal_reads, ElementsAre(0, 0, Gt(0)));
  ExpectEachToHaveCounted(3);
}

TEST_F(Sharing, AJoinOrALeaveDoesNotThrowARestoreAway) {
  kafka.CreateTopic("in", 2);
  Start("A", WithSums(), no_standbys_);
  Pulse();
  Actor& b = StartCold("B", no_standbys_);
  Actor& c = StartCold("C", no_standbys_);
  Leave(c, seconds(2));
  b.fetches = true;
  Run();
  EXPECT_EQ(Shares(), "AB");
  EXPECT_THAT(b.journal_reads, ElementsAre(0));
}

TEST_F(Sharing, AFrozenOwnerRejoinsAsAStandbyWithoutItsUncommittedChanges) {
  Actor& a = Start("A");
  Actor& b = Start("B");
  Pulse();
  a.stalled = {MemoryLog::kCommits};
  Pulse();
  a.frozen = true;
  Run(testing::MemoryZooKeeper::kSessionTimeout);
  EXPECT_EQ(Owners(), "B");

  a.frozen = false;
  a.stalled = {};
  Pulse();
  EXPECT_EQ(Owners(), "B");
  EXPECT_EQ(Standbys(), "A");
  Kill(b);
  Pulse();
  ExpectEachToHaveCounted(4);
}

TEST_F(Sharing, TheFleetKeepsAsManyStandbysAsItIsTold) {
  for (const int standbys : {0, 1, 2}) {
    std::vector<Actor*> actors;
    for (int i = 0; i < 4; ++i) {
      const std::string name(1, static_cast<char>('A' + 4 * standbys + i));
      actors.push_back(&Start(name, WithSums(), {{"standbys", std::to_string(standbys)}}));
    }
    Pulse();
    EXPECT_THAT(Standbys(), SizeIs(standbys));
    EXPECT_EQ(std::ranges::count_if(actors, &Actor::table_bytes), standbys + 1);
    for (Actor* actor : actors) Kill(*actor);
  }
}

TEST_F(Sharing, AProcessWithoutTheMemoryIsNoStandbyButStillTakesOver) {
  Actor& a = Start("A");
  FillPartition();
  Actor& b = Start("B", WithSums(), {}, {.table_bytes = 16 << 10});
  Run(seconds(10));
  EXPECT_EQ(Standbys(), "");
  EXPECT_EQ(b.table_bytes(), 0U);
  EXPECT_THAT(b.journal_reads, SizeIs(1));

  Kill(a);
  Pulse();
  EXPECT_EQ(Read().back(), "0=2");
  EXPECT_THAT(Told("outgrow the setting `memory`"), SizeIs(1));
}

TEST_F(Sharing, WithACacheItStandsByOnDisk) {
  Actor& a = Start("A");
  FillPartition();
  Actor& b = Start("B", WithSums(), {}, {&files, 16 << 10});
  EXPECT_EQ(Standbys(), "B");
  EXPECT_LE(b.table_bytes(), 16U << 10);

  Kill(a);
  Pulse();
  EXPECT_EQ(Read().back(), "0=2");
  EXPECT_THAT(b.journal_reads, SizeIs(1));
}

TEST_F(Sharing, ALongRestoreShowsItsProgress) {
  Start("A");
  FillPartition();
  Actor& b = StartCold("B");
  b.process->log->Fetch(0, 1001);
  Run(seconds(2));
  EXPECT_THAT(Told("restoring"), IsEmpty());
  Run(seconds(2));
  EXPECT_THAT(Told("restoring"),
              ElementsAre("B logs sums/0: restoring, 50% of the journal read, 1000 rows so far"));
  b.fetches = true;
  Run(seconds(10));
  EXPECT_THAT(Told("restoring"), SizeIs(1));
  EXPECT_THAT(Told("warm"), ElementsAre("B logs sums/0: warm standby, with 2000 rows"));
}

}  // namespace
}  // namespace piste::test
