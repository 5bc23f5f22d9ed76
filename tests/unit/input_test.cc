// Where an input starts, how several are merged, and what happens when records go missing.
#include "unit/scene.h"

namespace piste::test {
namespace {

class Input : public Scene {
 protected:
  template <class P>
  static void WireTwoInputs(App& app) {
    app.Stream<P>("merge", {app.Register<int64_t>("in"), app.Register<int64_t>("other")},
                  app.Register<int64_t>("out"));
  }

  void ProcessTwoThenRecreateTopicWith(int records) {
    Send("old", 1);
    Send("old", 2);
    Stop(Start("A", WithCopy()));
    kafka.DeleteTopic("in");
    for (int i = 1; i <= records; ++i) Send("new", i);
  }

  const Settings latest_{{"start", "latest"}};
};

TEST_F(Input, LatestPassesOverWhatCameBefore) {
  Send("x", 1);
  Start("A", WithSums(), latest_);
  Send("x", 2);
  Run(seconds(1));
  EXPECT_EQ(Read(), Lines{"x=2"});
}

TEST_F(Input, LatestDoesNotMoveWithACrash) {
  Send("x", 1);
  Actor& a = Start("A", WithSums(), latest_);
  Send("x", 2);
  Run();
  ASSERT_EQ(a.records(), 1U);
  Kill(a);
  Send("x", 4);
  Stop(Start("B", WithSums(), latest_));
  EXPECT_EQ(Read(), (Lines{"x=2", "x=6"}));
}

TEST_F(Input, LatestIsStoredBeforeAnyRecordIsProcessed) {
  Actor& a = Launch("A", WithSums(), latest_);
  RunUntil("A commits a checkpoint to app.sums.journal/0");
  a.stalled = {MemoryLog::kCommits};
  Send("x", 1);
  Run(seconds(1));
  EXPECT_EQ(a.records(), 0U);
}

TEST_F(Input, APartitionAddedLaterIsReadFromItsStartDespiteLatest) {
  Stop(Start("A", WithCopy(), latest_));
  ASSERT_OK(kafka.Grow("in", 2));
  Send("x", 1, {"in", 1});
  Stop(Start("B", WithCopy(), latest_));
  EXPECT_EQ(Read(), Lines{"x=1"});
}

TEST_F(Input, SeveralAreMergedByTimeAndTiesGoToTheFirst) {
  for (const int64_t time : {10, 30, 50}) Send("in", time, {"in", 0}, time);
  for (const int64_t time : {5, 20, 30, 40}) Send("other", time, {"other", 0}, time);
  Stop(Start("A", WireTwoInputs<Copy>));
  EXPECT_EQ(Read(),
            (Lines{"other=5", "in=10", "other=20", "in=30", "other=30", "other=40", "in=50"}));
}

TEST_F(Input, OneWithUnreadRecordsIsWaitedFor) {
  Send("in", 20, {"in", 0}, 20);
  Send("other", 10, {"other", 0}, 10);
  Actor& a = Launch("A", WireTwoInputs<Copy>);
  RunUntil("A logs merge/0: running in epoch 0, with 0 rows");
  a.fetches = false;
  Run();
  a.process->log->Fetch(0, SIZE_MAX);
  Run(seconds(3));
  EXPECT_EQ(a.records(), 0U);
  a.fetches = true;
  Run(seconds(1));
  EXPECT_EQ(Read(), (Lines{"other=10", "in=20"}));
}

TEST_F(Input, OneAtItsEndIsNotWaitedFor) {
  kafka.CreateTopic("other", 1);
  Send("in", 1);
  EXPECT_EQ(Start("A", WireTwoInputs<Copy>).records(), 1U);
}

TEST_F(Input, UnequalPartitionCountsAreRefusedOnlyWithState) {
  kafka.CreateTopic("other", 3);
  EXPECT_ERROR(Plan(WireTwoInputs<Sums>).status(), "in has 1 and other has 3");
  Send("x", 1, {"other", 2});
  Stop(Start("A", WireTwoInputs<Copy>));
  EXPECT_EQ(Read(), Lines{"x=1"});
}

TEST_F(Input, ABrokenFetchLosesAndRepeatsNothing) {
  Actor& a = Start("A");
  Send("x", 1);
  Run();
  a.process->log->BreakInbox(0);
  Send("x", 2);
  Run(seconds(1));
  EXPECT_EQ(Read(), (Lines{"x=1", "x=3"}));
}

TEST_F(Input, RecordsLostToRetentionStopThePartitionUntilSkipped) {
  Send("x", 1);
  Stop(Start("A"));
  for (const int64_t amount : {10, 100, 1000}) Send("x", amount);
  kafka.DeleteRecordsBefore({"in", 0}, 3);

  Actor& b = Start("B");
  EXPECT_ERROR(b.result(), "2 records (offsets 1 to 2) were deleted before they were processed");
  EXPECT_ERROR(b.result(), "--set skip=sums:in:0:1");
  Stop(b);
  Stop(Start("C", WithSums(), {{"skip", "sums:in:0:1"}}));
  EXPECT_EQ(Read(), (Lines{"x=1", "x=1001"}));
}

TEST_F(Input, RetentionThatOvertakesARunningOwnerStopsIt) {
  const Actor& a = Start("A");
  Send("x", 1);
  Send("x", 2);
  kafka.DeleteRecordsBefore({"in", 0}, 1);
  Run();
  EXPECT_ERROR(a.result(), "1 records (offsets 0 to 0) were deleted");
}

TEST_F(Input, RemovingOnlyProcessedRecordsIsNoLoss) {
  Send("x", 1);
  Stop(Start("A"));
  Send("x", 2);
  kafka.Compact({"in", 0}, INT64_MAX);
  Stop(Start("B"));
  kafka.DeleteRecordsBefore({"in", 0}, Send("x", 4));
  Stop(Start("C"));
  EXPECT_EQ(Read(), (Lines{"x=1", "x=3", "x=7"}));
}

TEST_F(Input, ATopicMadeAgainShorterStopsThePartition) {
  ProcessTwoThenRecreateTopicWith(1);
  EXPECT_ERROR(Start("B", WithCopy()).result(), "the topic was deleted and made again");
}

TEST_F(Input, ATopicMadeAgainLongerStopsThePartitionUntilSkipped) {
  ProcessTwoThenRecreateTopicWith(3);
  Actor& b = Start("B", WithCopy());
  EXPECT_ERROR(b.result(), "the topic was deleted and made again");
  EXPECT_EQ(b.records(), 0U);
  Stop(b);
  Stop(Start("C", WithCopy(), {{"skip", "copy:in:0:2"}}));
  EXPECT_EQ(Read(), (Lines{"old=1", "old=2", "new=1", "new=2", "new=3"}));
}

TEST_F(Input, ATopicMadeAgainWhileFetchesFailedStopsARunningOwner) {
  Send("old", 1);
  Actor& a = Start("A", WithCopy());
  a.process->log->BreakInbox(0);
  kafka.DeleteTopic("in");
  Send("new", 1);
  Send("new", 2);
  Run(seconds(1));
  EXPECT_ERROR(a.result(), "the topic was deleted and made again");
  EXPECT_EQ(Read(), Lines{"old=1"});
}

TEST_F(Input, ADeletedTopicStopsThePartition) {
  const Actor& a = Start("A");
  kafka.DeleteTopic("in");
  Run();
  EXPECT_ERROR(a.result(), "the topic in has been deleted");
}

}  // namespace
}  // namespace piste::test
