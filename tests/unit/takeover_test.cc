// Who works on a partition, and the order in which it changes hands.
#include "unit/scene.h"

namespace piste::test {
namespace {

using Takeover = Scene;

TEST_F(Takeover, TheFirstOwnerClaimsThenStartsThenRuns) {
  Start("A");
  EXPECT_EQ(TakeStory(), (Lines{
                             "A opens app.A-1",
                             "A appends claim/sums/0/A-2",
                             "A reads app.sums.journal/0",
                             "A reads app.claims/0",
                             "A commits a start to app.sums.journal/0",
                             "A logs sums/0: running in epoch 0, with 0 rows",
                         }));
}

TEST_F(Takeover, AnHeirFencesTheDeadOwnerBeforeItRemovesItsClaim) {
  Actor& a = Start("A");
  Send("x", 1);
  Run(seconds(1));
  Start("B");
  EXPECT_THAT(TakeStory(), Contains("B logs sums/0: waiting for A"));

  Kill(a);
  Run();
  EXPECT_EQ(TakeStory(), (Lines{
                             "B appends claim/sums/0/B-2",
                             "B reads app.claims/0",
                             "B fences app.A-1",
                             "B removes claim/sums/0/A-2",
                             "B commits a start to app.sums.journal/0",
                             "B logs sums/0: running in epoch 5, with 1 rows",
                         }));
}

TEST_F(Takeover, NothingFollowsAFenceUntilItHolds) {
  Kill(Start("A"));
  Actor& b = Launch("B");
  RunUntil("B fences app.A-1");
  TakeStory();
  b.stalled = {MemoryLog::kClaims};
  Run(seconds(30));
  EXPECT_THAT(TakeStory(), IsEmpty());
}

TEST_F(Takeover, ManyPartitionsShareOneFenceAndOneStartCommit) {
  kafka.CreateTopic("in", 2);
  Kill(Start("A"));
  TakeStory();
  Start("B");
  const Lines story = TakeStory();
  EXPECT_THAT(story, Contains("B fences app.A-1").Times(1));
  EXPECT_THAT(story,
              Contains("B commits a start to app.sums.journal/0, a start to app.sums.journal/1"));
}

TEST_F(Takeover, GivingUpIsTheLastCommitThenTheClaimThenTheSeat) {
  Actor& a = Start("A");
  Send("x", 1);
  Run(seconds(1));
  Send("x", 2);
  Run();
  TakeStory();

  a.stalled = {MemoryLog::kCommits, MemoryLog::kClaims};
  Stop(a);
  EXPECT_EQ(TakeStory(), Lines{"A commits outputs to out, a checkpoint to app.sums.journal/0"});
  a.stalled = {MemoryLog::kClaims};
  Run();
  EXPECT_EQ(TakeStory(), Lines{"A removes claim/sums/0/A-2"});
  EXPECT_EQ(zookeeper.nodes.size(), 1U);
  a.stalled = {};
  Run();
  EXPECT_EQ(TakeStory(), Lines{"A logs sums/0: released"});
  EXPECT_THAT(zookeeper.nodes, IsEmpty());
  EXPECT_TRUE(a.exited());
  EXPECT_OK(a.result());

  Start("B");
  EXPECT_THAT(TakeStory(), Not(Contains(HasSubstr("fences"))));
  EXPECT_EQ(Read(), (Lines{"x=1", "x=3"}));
}

TEST_F(Takeover, AFrozenOwnersLaterWritesDoNotCountAndItRejoinsAsAStandby) {
  Actor& a = Start("A");
  Start("B");
  a.stalled = {MemoryLog::kCommits};
  Send("x", 1);
  Run(seconds(1));
  ASSERT_THAT(TakeStory(), Contains(HasSubstr("A commits outputs")));
  a.frozen = true;
  Send("x", 2);
  Run(seconds(10));
  EXPECT_EQ(Read(), (Lines{"x=1", "x=3"}));

  a.frozen = false;
  a.stalled = {};
  Run(seconds(2));
  EXPECT_EQ(Read(), (Lines{"x=1", "x=3"}));
  EXPECT_THAT(TakeStory(), Contains("A logs sums/0: waiting for B"));
  EXPECT_OK(a.result());
}

TEST_F(Takeover, TwoOwnersWithLyingLeasesCountEachRecordOnce) {
  Actor& a = Start("A");
  a.reaches_zookeeper = false;
  zookeeper.Wipe();
  Actor& b = Start("B");
  Send("x", 1);
  Run();
  EXPECT_EQ(a.records(), 1U);
  EXPECT_EQ(b.records(), 1U);
  Run(seconds(10));
  Send("x", 2);
  Run(seconds(1));
  EXPECT_EQ(Read(), (Lines{"x=1", "x=3"}));
}

TEST_F(Takeover, WorkPausesWithTheLeaseAndResumesByItself) {
  Actor& a = Start("A");
  a.reaches_zookeeper = false;
  Run(seconds(4));
  Send("x", 1);
  Run(seconds(60));
  EXPECT_EQ(a.records(), 0U);

  a.reaches_zookeeper = true;
  Run(seconds(1));
  EXPECT_EQ(Read(), Lines{"x=1"});
  EXPECT_THAT(TakeStory(), Contains(HasSubstr("ownership was lost")).Times(1));
}

TEST_F(Takeover, FlushDoesNotRunWithoutTheLease) {
  int flushes = 0;
  const auto count = [&](const Checkpoint&) {
    ++flushes;
    return absl::OkStatus();
  };
  Actor& a = Start("A", WithTotal({.flush = count}), {{"checkpoint.interval", "5s"}});
  Send("x", 1);
  Run();
  a.reaches_zookeeper = false;
  Run(milliseconds(5500));
  EXPECT_EQ(flushes, 0);
  a.reaches_zookeeper = true;
  Run();
  EXPECT_EQ(flushes, 1);
}

TEST_F(Takeover, NobodyIsFencedWithoutTheLease) {
  Kill(Start("A"));
  Actor& b = Launch("B");
  RunUntil("B reads app.claims/0");
  b.reaches_zookeeper = b.fetches = false;
  Run(seconds(5));
  b.fetches = true;
  Run();
  EXPECT_THAT(TakeStory(), Not(Contains(HasSubstr("fences"))));
  b.reaches_zookeeper = true;
  Run();
  EXPECT_THAT(TakeStory(), Contains("B fences app.A-1"));
}

TEST_F(Takeover, ARestoreSurvivesOthersJoiningAndLeaving) {
  Actor& a = Launch("A");
  RunUntil("A reads app.sums.journal/0");
  a.fetches = false;
  Stop(Start("B"));
  a.fetches = true;
  Send("x", 1);
  Run(seconds(1));
  EXPECT_THAT(TakeStory(), Contains(HasSubstr("A reads app.sums.journal")).Times(1));
  EXPECT_EQ(Read(), Lines{"x=1"});
}

TEST_F(Takeover, AProcessThatLeavesInARestoreLeavesAnOwner) {
  Actor& a = Launch("A");
  RunUntil("A reads app.sums.journal/0");
  a.fetches = false;
  Start("B");
  Stop(a);
  Send("x", 1);
  Run(seconds(1));
  EXPECT_TRUE(a.exited());
  EXPECT_EQ(Read(), Lines{"x=1"});
}

TEST_F(Takeover, EachLaterInstanceHasAGreaterEpoch) {
  std::vector<int64_t> epochs;
  const Wire wire = WithTotal({.restore = [&](const Partition& partition) {
    epochs.push_back(partition.epoch());
    return absl::OkStatus();
  }});
  Kill(Start("A", wire));
  Stop(Start("B", wire));
  Start("C", wire);
  ASSERT_EQ(epochs.size(), 3U);
  EXPECT_LT(epochs[0], epochs[1]);
  EXPECT_LT(epochs[1], epochs[2]);
}

TEST_F(Takeover, AProcessOwnsOnlyItsChosenPartitions) {
  kafka.CreateTopic("in", 2);
  Send("x", 1, {"in", 0});
  Send("y", 2, {"in", 1});
  Start("A", WithSums(), {{"partition", "1"}});
  Run(seconds(1));
  EXPECT_EQ(Read(), Lines{"y=2"});
}

class CommitInDoubt : public Scene, public ::testing::WithParamInterface<size_t> {};

// The commit's steps are the output, the row, the position and the end.
INSTANTIATE_TEST_SUITE_P(StepsThatLanded, CommitInDoubt, ::testing::Range<size_t>(0, 5));

TEST_P(CommitInDoubt, CountsOnceAfterTheWorkerFencesItself) {
  Actor& a = Start("A");
  a.stalled = {MemoryLog::kCommits};
  Send("x", 1);
  Run(seconds(1));
  TakeStory();
  const MemoryLog::Steps steps = a.process->log->Interrupt(MemoryLog::kCommits);
  ASSERT_EQ(steps.size(), 4U);
  for (size_t i = 0; i < GetParam(); ++i) ASSERT_OK(steps[i]());

  a.stalled = {};
  RunUntil("A commits a start to app.sums.journal/0");
  EXPECT_EQ(TakeStory(), (Lines{
                             "A logs recovering: the request timed out",
                             "A fences app.A-1",
                             "A opens app.A-4",
                             "A reads app.sums.journal/0",
                             "A appends claim/sums/0/A-5",
                             "A reads app.claims/0",
                             "A removes claim/sums/0/A-2",
                             "A commits a start to app.sums.journal/0",
                         }));
  Send("x", 2);
  Run(seconds(1));
  EXPECT_EQ(Read(), (Lines{"x=1", "x=3"}));
}

TEST_F(Takeover, AHandoverThatKafkaSpoilsIsAnErrorAndLosesNothing) {
  Actor& a = Start("A");
  Send("x", 1);
  Run();
  a.stalled = {MemoryLog::kCommits};
  Stop(a);
  EXPECT_FALSE(a.exited());
  a.process->log->Interrupt(MemoryLog::kCommits);
  Run();
  EXPECT_TRUE(a.exited());
  EXPECT_ERROR(a.result(), "the handover is left to the next owner");

  Start("B");
  Run(seconds(1));
  EXPECT_EQ(Read(), Lines{"x=1"});
}

}  // namespace
}  // namespace piste::test
