// When checkpoints are cut, and what follows them.
#include "unit/scene.h"

namespace piste::test {
namespace {

using Checkpoints = Scene;

constexpr const char* kCommit = "A commits outputs to out, a checkpoint to app.sums.journal/0";

TEST_F(Checkpoints, OutputsWaitForTheLingerWhenTheInputIsCaughtUp) {
  Start("A", WithSums(), {{"checkpoint.linger", "20ms"}});
  Send("first", 1);
  Run(milliseconds(1));
  EXPECT_EQ(Read(), Lines{"first=1"});

  Send("x", 1);
  Run(milliseconds(10));
  Send("x", 2);
  Run(milliseconds(9));
  EXPECT_EQ(Read(), Lines{"first=1"});
  Run(milliseconds(1));
  EXPECT_EQ(Read(), (Lines{"first=1", "x=1", "x=3"}));
}

TEST_F(Checkpoints, AFewHundredLargeRecordsAreABacklog) {
  Actor& a = Start("A", WithSums(), {{"checkpoint.linger", "20ms"}});
  Send("first", 1);
  Run(milliseconds(1));
  a.records_per_fetch = 1;
  a.on_round = [&] { a.records_per_fetch = a.records() < 10 ? 1 : 0; };
  const std::string key(20'000, 'k');
  for (int i = 0; i < 200; ++i) Send(key, 1);
  Run(milliseconds(100));
  ASSERT_GE(a.records(), 10U);
  EXPECT_EQ(Read(), Lines{"first=1"});
}

TEST_F(Checkpoints, RestoredRowsCountTowardsTheBufferAtTheirRealSize) {
  const auto key = [](int number) { return std::string(30'000, 'k') + std::to_string(number); };
  for (int i = 0; i < 10; ++i) Send(key(i), 1);
  Stop(Start("A"));

  Actor& b = Start("B", WithSums(), {{"checkpoint.buffer", "1MiB"}});
  b.stalled = {MemoryLog::kCommits};
  for (int i = 0; i < 10; ++i) Send(key(i), 1);
  Run();
  EXPECT_GT(b.process->worker.slots()[0].pending_bytes(), 2U * 10 * 30'000);
}

TEST_F(Checkpoints, AFormerOwnerDoesNotSetTheGroupBack) {
  Actor& a = Start("A");
  Send("x", 1);
  Run(milliseconds(100));
  a.frozen = true;
  Start("B");
  Send("x", 1);
  Run(seconds(10));
  a.frozen = false;
  Run(seconds(10));
  EXPECT_EQ((kafka.group_offsets["app.sums"][{"in", 0}]), 2);
}

TEST_F(Checkpoints, AnInputThatKeepsFailingIsReportedOnce) {
  Actor& a = Start("A");
  for (int i = 0; i < 10; ++i) {
    a.process->log->BreakInbox(0);
    Run();
  }
  EXPECT_THAT(
      TakeStory(),
      ::testing::Contains(::testing::HasSubstr("waiting for topic in: the fetch failed")).Times(1));
}

TEST_F(Checkpoints, ABacklogWaitsForTheIntervalAfterItsFirstOutputs) {
  Actor& a = Start("A");
  a.fetches = false;
  for (int i = 0; i < 5000; ++i) Send("x", 1);
  a.process->log->Fetch(0, 1);
  Run(milliseconds(100));
  EXPECT_EQ(Read().size(), 1U);

  a.process->log->Fetch(0, 1);
  Run(milliseconds(999));
  EXPECT_EQ(Read().size(), 1U);
  Run(milliseconds(1));
  EXPECT_EQ(Read().size(), 2U);
}

TEST_F(Checkpoints, AProcessorWithFlushWaitsForTheInterval) {
  std::vector<Checkpoint::Offsets> flushes;
  Start("A", WithTotal({.flush = [&](const Checkpoint& checkpoint) {
          flushes.push_back(checkpoint.offsets());
          return absl::OkStatus();
        }}));
  Send("x", 1);
  Send("x", 2);
  Run(milliseconds(999));
  EXPECT_THAT(Read(), IsEmpty());
  Run(milliseconds(1));
  EXPECT_EQ(Read(), (Lines{"x=1", "x=3"}));
  Run(seconds(10));
  EXPECT_EQ(flushes, (std::vector<Checkpoint::Offsets>{{{"in", 2}}}));
}

TEST_F(Checkpoints, AProcessorWithFlushFollowsALingerThatIsSet) {
  Start("A", WithTotal(), {{"checkpoint.linger", "20ms"}});
  Send("x", 1);
  Run(milliseconds(20));
  EXPECT_EQ(Read(), Lines{"x=1"});
}

TEST_F(Checkpoints, AFullBufferCutsOneAtOnce) {
  Start("A", WithSums(), {{"checkpoint.buffer", "1KiB"}, {"checkpoint.linger", "1s"}});
  Send("x", 1);
  Run(milliseconds(1));
  for (int i = 0; i < 10; ++i) Send("x", 1);
  Run();
  EXPECT_EQ(Read().size(), 1U);
  for (int i = 0; i < 100; ++i) Send("x", 1);
  Run();
  EXPECT_GT(Read().size(), 11U);
}

TEST_F(Checkpoints, ProcessingGoesOnWhileOneCommits) {
  Actor& a = Start("A");
  TakeStory();
  a.stalled = {MemoryLog::kCommits};
  Send("x", 1);
  Run(seconds(1));
  Send("x", 2);
  Run(seconds(2));
  EXPECT_EQ(a.records(), 2U);
  EXPECT_EQ(TakeStory(), Lines{kCommit});

  a.stalled = {};
  Run();
  EXPECT_THAT(TakeStory(), Contains(kCommit).Times(1));
  EXPECT_EQ(Read(), (Lines{"x=1", "x=3"}));
}

TEST_F(Checkpoints, AStalledBrokerLeavesMemoryWithinTwoBuffers) {
  Actor& a = Start("A", WithCopy(), {{"checkpoint.buffer", "1KiB"}});
  a.stalled = {MemoryLog::kCommits};
  for (int i = 0; i < 1000; ++i) Send("x", i);
  Run(seconds(10));
  EXPECT_GT(a.records(), 0U);
  EXPECT_LE(a.records() * sizeof(int64_t), 2 * 1024U);
  a.stalled = {};
  Run(seconds(1));
  EXPECT_EQ(Read().size(), 1000U);
}

TEST_F(Checkpoints, AFullBufferDoesNotStarveAPartition) {
  kafka.CreateTopic("in", 2);
  for (int i = 0; i < 1000; ++i) Send("busy", i, {"in", 0});
  Send("quiet", 1, {"in", 1});
  Stop(Start("A", WithCopy(), {{"checkpoint.buffer", "1KiB"}}));
  const Lines outputs = Read();
  ASSERT_EQ(outputs.size(), 1001U);
  EXPECT_THAT(Lines(outputs.begin(), outputs.begin() + 200), Contains("quiet=1"));
}

TEST_F(Checkpoints, AHandlerSlowerThanTheTransactionTimeoutCommits) {
  Start("A", WithSums([&](int64_t, Context&) {
          kafka.TimeOutTransactions();
          return absl::OkStatus();
        }));
  Send("x", 1);
  Send("x", 2);
  Run(seconds(1));
  EXPECT_EQ(Read(), (Lines{"x=1", "x=3"}));
  EXPECT_THAT(TakeStory(), Not(Contains(HasSubstr("recovering"))));
}

TEST_F(Checkpoints, AnIdleAppWritesNothing) {
  Start("A");
  TakeStory();
  Run(seconds(60));
  EXPECT_THAT(TakeStory(), IsEmpty());

  Send("x", 1);
  Run(seconds(1));
  EXPECT_THAT(TakeStory(), Contains(kCommit));
  Run(seconds(60));
  EXPECT_THAT(TakeStory(), IsEmpty());
}

TEST_F(Checkpoints, TheGroupReachesLagZeroPastMarkersAndAbortedRecords) {
  Start("A");
  kafka.InitWriter("upstream");
  for (const bool commit : {true, false}) {
    ASSERT_OK(kafka.Produce("upstream", {"in", 0}, {"x", Encoded(1)}).status());
    ASSERT_OK(kafka.EndTransaction("upstream", commit));
    Run(seconds(2));
  }
  EXPECT_EQ(Read(), Lines{"x=1"});
  EXPECT_EQ(kafka.group_offsets["app.sums"], (engine::Offsets{{{"in", 0}, 4}}));
}

TEST_F(Checkpoints, AnHeirCopiesTheOffsetsThatTheDeadOwnerDidNot) {
  Actor& a = Start("A");
  a.stalled = {MemoryLog::kOffsets};
  Send("x", 1);
  Run(seconds(1));
  Kill(a);
  EXPECT_EQ(kafka.group_offsets["app.sums"], (engine::Offsets{{{"in", 0}, 0}}));
  Start("B");
  EXPECT_EQ(kafka.group_offsets["app.sums"], (engine::Offsets{{{"in", 0}, 1}}));
}

TEST_F(Checkpoints, AnExitWaitsForOneAnswerFromTheGroup) {
  Actor& a = Start("A");
  a.stalled = {MemoryLog::kOffsets};
  Send("x", 1);
  Run(milliseconds(100));
  Stop(a);
  EXPECT_TRUE(a.exited());
  EXPECT_FALSE(a.process->worker.tidied());

  a.process->log->Settle();
  Nudge(a);
  EXPECT_TRUE(a.process->worker.tidied());
  EXPECT_EQ(kafka.group_offsets["app.sums"], (engine::Offsets{{{"in", 0}, 1}}));
}

class UntilEnd : public Scene {
 protected:
  // The later link comes first, so it is at its end before the earlier one has published.
  static void WireChain(App& app) {
    const auto middle = app.Register<int64_t>("middle");
    app.Stream<Sums>("sums", {middle}, app.Register<int64_t>("out"));
    app.Stream<Copy>("copy", {app.Register<int64_t>("in")}, middle);
  }

  UntilEnd() { kafka.CreateTopic("middle", 1); }

  const Settings until_end_{{"until_end", "true"}};
};

TEST_F(UntilEnd, AnEmptyInputEndsAtOnce) {
  const Actor& a = Start("A", WithSums(), until_end_);
  EXPECT_TRUE(a.exited());
  EXPECT_OK(a.result());
}

TEST_F(UntilEnd, ChainedProcessorsFinishWhatTheyFeedEachOther) {
  Send("x", 1);
  Send("x", 2);
  const Actor& a = Start("A", WireChain, until_end_);
  EXPECT_TRUE(a.exited());
  EXPECT_OK(a.result());
  EXPECT_EQ(Read(), (Lines{"x=1", "x=3"}));
}

TEST_F(UntilEnd, TwoProcessesThatEachHoldASeatBothEnd) {
  Send("x", 1);
  Actor& a = Launch("A", WireChain, until_end_);
  Actor& b = Launch("B", WireChain, until_end_);
  a.process->ownership.Want({"sums", 0});
  b.process->ownership.Want({"copy", 0});
  b.fetches = false;
  Run();
  EXPECT_FALSE(a.exited());
  b.fetches = true;
  Run();
  EXPECT_TRUE(a.exited());
  EXPECT_TRUE(b.exited());
  EXPECT_EQ(Read(), Lines{"x=1"});
}

TEST_F(UntilEnd, WhatADeadProcessPublishedIsStillFinished) {
  Send("x", 1);
  Actor& a = Launch("A", WireChain, until_end_);
  Actor& b = Launch("B", WireChain, until_end_);
  a.process->ownership.Want({"sums", 0});
  b.process->ownership.Want({"copy", 0});
  b.fetches = false;
  Run();
  a.frozen = b.fetches = true;
  RunUntil("B appends journal/copy/0");
  Kill(b);
  a.frozen = false;
  Run();
  EXPECT_TRUE(a.exited());
  EXPECT_OK(a.result());
  EXPECT_EQ(Read(), Lines{"x=1"});
}

TEST_F(UntilEnd, ABrokenFetchDoesNotMoveTheEnd) {
  Send("x", 1);
  Actor& a = Launch("A", WithSums(), until_end_);
  RunUntil("A logs sums/0: running in epoch 0, with 0 rows");
  a.fetches = false;
  Run();
  Send("x", 2);
  a.process->log->BreakInbox(0);
  Run();
  a.process->log->Fetch(0, 1);
  Run();
  EXPECT_TRUE(a.exited());
  EXPECT_EQ(Read(), Lines{"x=1"});
}

TEST_F(UntilEnd, AnOpenTransactionIsWaitedFor) {
  Send("x", 1);
  kafka.InitWriter("upstream");
  ASSERT_OK(kafka.Produce("upstream", {"in", 0}, {"x", Encoded(2)}).status());
  const Actor& a = Start("A", WithSums(), until_end_);
  Run(seconds(3));
  EXPECT_FALSE(a.exited());
  ASSERT_OK(kafka.EndTransaction("upstream", true));
  Run();
  EXPECT_TRUE(a.exited());
  EXPECT_EQ(Read(), (Lines{"x=1", "x=3"}));
}

TEST_F(UntilEnd, AStoppedPartitionIsAnErrorAfterTheOthersFinish) {
  kafka.CreateTopic("in", 2);
  Send("x", -1, {"in", 0});
  Send("y", 2, {"in", 1});
  const Actor& a = Start("A", WithTotal(), until_end_);
  EXPECT_TRUE(a.exited());
  EXPECT_ERROR(a.result(), "total/0 stopped");
  EXPECT_EQ(Read(), Lines{"y=2"});
}

}  // namespace
}  // namespace piste::test
