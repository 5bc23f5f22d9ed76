// A DatabaseProcessor at work: the order of its calls, and what follows when one fails.
#include <piste/testing.h>

#include "unit/database_scene.h"

namespace piste::test {
namespace {

using Database = DatabaseScene;

TEST_F(Database, FlushFollowsTheCommitWithNothingProcessedBetween) {
  Actor& a = Serve();
  a.stalled = {MemoryLog::kCommits};
  Send("x", 1);
  Run(seconds(2));
  Send("x", 2);
  Run(seconds(2));
  EXPECT_EQ(TakeSteps(), (Lines{"Restore", "Process 0"}));

  a.stalled.clear();
  Run();
  EXPECT_EQ(TakeSteps(), (Lines{"Flush", "Flushed", "Process 1"}));
  EXPECT_EQ(Read(), Lines{"x=1"});
  EXPECT_EQ(stored(), (Stored{{"x", 1}}));
}

TEST_F(Database, OutputsGoSoonAfterAQuietSpellButFlushRunsOnceAnInterval) {
  Serve();
  for (size_t before = 0; before <= 2; before += 2) {
    Send("x", 1);
    Run(milliseconds(20));
    EXPECT_EQ(Read().size(), before + 1);
    Send("x", 1);
    Run(milliseconds(900));
    EXPECT_EQ(Read().size(), before + 1);
    Run(seconds(2));
  }
  EXPECT_EQ(std::ranges::count(TakeSteps(), "Flush"), 4);
}

TEST_F(Database, ALingerThatIsSetIsFollowed) {
  Serve({{"checkpoint.linger", "10ms"}});
  for (int64_t sum = 1; sum <= 3; ++sum) {
    Send("x", 1);
    Run(milliseconds(10));
    EXPECT_EQ(stored(), (Stored{{"x", sum}}));
  }
}

TEST_F(Database, SigtermAndTheEndOfTheInputFlush) {
  Actor& a = Serve();
  Send("x", 1);
  Stop(a);
  Send("x", 2);
  Actor& b = Start("B", WithDatabase());
  Stop(b);
  EXPECT_TRUE(b.exited());
  EXPECT_EQ(stored(), (Stored{{"x", 3}}));

  Send("x", 4);
  // The second finds the journal at the end already, and only the database behind.
  for (const char* name : {"C", "D"}) {
    database.shards.clear();
    const Actor& actor = Start(name, WithDatabase(), {{"until_end", "true"}});
    EXPECT_TRUE(actor.exited());
    EXPECT_OK(actor.result());
    EXPECT_EQ(stored(), (Stored{{"x", 7}}));
  }
}

TEST_F(Database, AFlushThatFailsAtSigtermFailsTheRunAndLosesNothing) {
  Send("x", 1);
  Actor& a = Start("Z", WithDatabase());
  fail_once["Flush"] = absl::UnavailableError("it is down");
  Stop(a);
  EXPECT_TRUE(a.exited());
  EXPECT_ERROR(a.result(), "it is down");
  Serve();
  EXPECT_EQ(stored(), (Stored{{"x", 1}}));
  EXPECT_EQ(Read(), Lines{"x=1"});
}

TEST_F(Database, AFlushOfUnknownOutcomeIsSettledByTheNextRestore) {
  Send("x", 1);
  fail_once["Flush"] = absl::DeadlineExceededError("no answer");
  const Actor& a = Serve();
  EXPECT_EQ(TakeSteps(),
            (Lines{"Restore", "Process 0", "Flush", "Restore", "Process 0", "Flush", "Flushed"}));

  Send("x", 2);
  fail_once["Flushed"] = absl::DeadlineExceededError("no answer");
  Run(seconds(3));
  EXPECT_EQ(TakeSteps(), (Lines{"Process 1", "Flush", "Flushed", "Restore"}));
  EXPECT_OK(a.result());
  EXPECT_EQ(stored(), (Stored{{"x", 3}}));
  EXPECT_EQ(Read(), (Lines{"x=1", "x=3"}));
}

TEST_F(Database, AnOutageIsWaitedOutWithBackoff) {
  for (const char* step : {"Restore", "Flush"}) {
    SCOPED_TRACE(step);
    Send("x", 1);
    fail_always[step] = absl::UnavailableError("it is down");
    Actor& actor = Serve();
    Run(seconds(60));
    EXPECT_THAT(std::ranges::count(TakeSteps(), step),
                ::testing::AllOf(::testing::Gt(3), ::testing::Lt(40)));
    fail_always.clear();
    Run(seconds(60));
    EXPECT_OK(actor.result());
    Kill(actor);
  }
  EXPECT_EQ(stored(), (Stored{{"x", 2}}));
  EXPECT_EQ(Read(), (Lines{"x=1", "x=2"}));
}

TEST_F(Database, AnyOtherErrorStopsThePartitionUntilItIsMended) {
  Send("x", 1);
  fail_once["Restore"] = absl::InternalError("no such table");
  EXPECT_ERROR(ServeAndStop(), "Restore failed: no such table");
  fail_once["Flush"] = absl::InternalError("no such column");
  EXPECT_ERROR(ServeAndStop(), "Flush failed: no such column");
  EXPECT_OK(ServeAndStop());
  EXPECT_EQ(stored(), (Stored{{"x", 1}}));
  EXPECT_EQ(Read(), Lines{"x=1"});
}

TEST_F(Database, AllBeforeAFailingRecordIsFlushed) {
  Send("x", 1);
  Send("x", 2);
  fail_always["Process 1"] = absl::InternalError("no good");
  EXPECT_ERROR(Serve().result(), "offset 1: no good");
  EXPECT_EQ(stored(), (Stored{{"x", 1}}));
  EXPECT_EQ(Read(), Lines{"x=1"});
}

TEST_F(Database, AStandbyLeavesTheDatabaseAlone) {
  Serve();
  TakeSteps();
  Serve();
  Send("x", 1);
  Run(seconds(3));
  EXPECT_THAT(TakeStory(), Contains(HasSubstr("B logs sums/0: warm standby")));
  EXPECT_EQ(TakeSteps(), (Lines{"Process 0", "Flush", "Flushed"}));
}

TEST_F(Database, FlushWaitsForTheLease) {
  Actor& a = Serve();
  a.stalled = {MemoryLog::kCommits};
  Send("x", 1);
  Run(milliseconds(100));
  a.reaches_zookeeper = false;
  Run(seconds(5));
  a.stalled.clear();
  Run();
  EXPECT_EQ(Read(), Lines{"x=1"});
  EXPECT_THAT(stored(), IsEmpty());
  a.reaches_zookeeper = true;
  Run(seconds(3));
  EXPECT_EQ(stored(), (Stored{{"x", 1}}));
}

TEST_F(Database, AnOwnerWhoseFlushIsRefusedDoesNotStopEvenWhileItThinksItHasTheSeat) {
  Actor& a = Serve();
  Send("x", 1);
  Run();
  // The commit lands, but A does not hear of it, nor that its seat has gone.
  a.process->worker.RequestCheckpoint();
  RunUntil("A commits outputs to out, a checkpoint to app.sums.journal/0");
  a.frozen = true;
  a.reaches_zookeeper = false;
  a.process->log->Settle();
  zookeeper.EndSession(a.process->ownership.session());
  Start("B", WithDatabase());
  ASSERT_EQ(stored(), (Stored{{"x", 1}}));
  TakeSteps();

  a.frozen = false;
  Run();
  EXPECT_EQ(TakeSteps().at(0), "Flush");
  EXPECT_OK(a.result());
  a.reaches_zookeeper = true;
  Send("x", 2);
  Run(seconds(5));
  const Lines story = TakeStory();
  EXPECT_THAT(story, Contains(HasSubstr("A logs sums/0: warm standby")));
  EXPECT_THAT(story, Not(Contains(HasSubstr("stopped"))));
  EXPECT_EQ(stored(), (Stored{{"x", 3}}));
  EXPECT_EQ(Read(), (Lines{"x=1", "x=3"}));
}

// Kills a process after any number of the smallest steps.
class Crashes : public DatabaseScene {
 public:
  Crashes() {
    for (const int64_t amount : {1, 2, 4, 8}) Send("x", amount);
    fail_always["Process 1"] = absl::InternalError("no good");
  }

  // Gives whether the database was left behind what is published.
  bool CrashAfter(int steps) {
    Actor& actor = Launch("crash" + std::to_string(++crashes_), WithDatabase(), settings_);
    testing::MemoryProcess& process = *actor.process;
    for (int step = 0; step < steps; ++step) {
      process.ownership.Sync({});
      for (int lane = 0; lane < MemoryLog::kLaneCount; ++lane) {
        if (process.log->busy(MemoryLog::Lane(lane))) process.log->Advance(MemoryLog::Lane(lane));
      }
      if (kafka.markers_due() > 0) kafka.WriteMarker(0);
      for (size_t inbox = 0; inbox < process.log->inboxes(); ++inbox) process.log->Fetch(inbox, 1);
      if (step % 2 == 0) process.worker.RequestCheckpoint();
      process.worker.Step({}, [] { return false; });
    }
    Kill(actor);
    Run();  // For the markers.
    const Lines published = Read();
    return !published.empty() &&
           (stored().empty() || published.back() != fmt::format("x={}", stored().at("x")));
  }

  bool done() { return stored() == Stored{{"x", 13}}; }

  void ExpectExactEnd() {
    EXPECT_OK(Serve(settings_).result());
    EXPECT_EQ(stored(), (Stored{{"x", 13}}));
    EXPECT_EQ(Read(), (Lines{"x=1", "x=5", "x=13"}));
    EXPECT_EQ(Read("app.sums.dead-letters"), Lines{"x=2"});
  }

 private:
  void TestBody() override {}

  const Settings settings_{{"on_error", "dead_letter"}};
  int crashes_ = 0;
};

TEST(DatabaseCrashes, AtEveryStepAndAgainAtEveryStepOfTheRecovery) {
  int last_behind = 0;
  bool done = false;
  for (int steps = 0; !done; ++steps) {
    SCOPED_TRACE(steps);
    ASSERT_LT(steps, 1000);
    Crashes scene;
    if (scene.CrashAfter(steps)) last_behind = steps;
    done = scene.done();
    scene.ExpectExactEnd();
  }
  ASSERT_GT(last_behind, 0);
  done = false;
  for (int steps = 0; !done; ++steps) {
    SCOPED_TRACE(steps);
    ASSERT_LT(steps, 1000);
    Crashes scene;
    scene.CrashAfter(last_behind);
    scene.CrashAfter(steps);
    done = scene.done();
    scene.ExpectExactEnd();
  }
}

// It never stores the position.
class ForgetfulDatabase : public DatabaseSums {
 public:
  using DatabaseSums::DatabaseSums;

  absl::Status Flush(const Checkpoint& checkpoint) override {
    return DatabaseSums::Flush({checkpoint.partition(), checkpoint.offsets()});
  }
};

class DatabaseInTestApp : public ::testing::Test {
 protected:
  template <class P>
  void WireAndSend() {
    app.Stream<P>("sums", {in}, out, &database);
    for (const int64_t amount : {1, 2, 4}) app.Send(in, "x", amount);
  }

  absl::Status CheckCrashes() {
    return app.CheckCrashes(
        {.clear = [&] { database.shards.clear(); },
         .dump = [&] { return ::testing::PrintToString(database.shards[0].sums); }});
  }

  MemoryDatabase database;
  testing::TestApp app;
  Topic<int64_t> in = app.Register<int64_t>("in");
  Topic<int64_t> out = app.Register<int64_t>("out");
};

TEST_F(DatabaseInTestApp, DrainFlushesAndAReplayIsNoStep) {
  WireAndSend<DatabaseSums>();
  ASSERT_OK(app.Drain());
  EXPECT_EQ(database.shards[0].sums, (Stored{{"x", 7}}));

  app.Crash();
  database.shards.clear();
  app.Send(in, "x", 8);
  ASSERT_OK(app.Step());
  EXPECT_EQ(database.shards[0].sums, (Stored{{"x", 7}}));
  ASSERT_OK(app.Drain());
  EXPECT_EQ(database.shards[0].sums, (Stored{{"x", 15}}));
  EXPECT_EQ(app.Read(out).size(), 4U);
}

TEST_F(DatabaseInTestApp, CheckCrashesNeedsTheDatabase) {
  WireAndSend<DatabaseSums>();
  EXPECT_ERROR(app.CheckCrashes(), "clear");
  EXPECT_OK(CheckCrashes());
}

TEST_F(DatabaseInTestApp, CheckCrashesFindsAPositionThatIsNotStored) {
  WireAndSend<ForgetfulDatabase>();
  EXPECT_ERROR(CheckCrashes(), "with them");
}

}  // namespace
}  // namespace piste::test
