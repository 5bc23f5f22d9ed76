// A database that is not where the journal is.
#include "piste_database.pb.h"
#include "unit/database_scene.h"

namespace piste::test {
namespace {

using DatabaseReplay = DatabaseScene;

const absl::Status kNoGood = absl::InternalError("no good");

TEST_F(DatabaseReplay, BringsABackupUpToDateWithoutPublishingOrCheckpointing) {
  Send("x", 1);
  ASSERT_OK(ServeAndStop());
  const auto backup = database.shards;
  for (const int64_t amount : {2, 4}) {
    Send("x", amount);
    ASSERT_OK(ServeAndStop());
  }
  database.shards = backup;
  TakeSteps();
  TakeStory();

  Serve();
  EXPECT_EQ(TakeSteps(), (Lines{"Restore", "Process 1", "Process 2", "Flush", "Flushed"}));
  EXPECT_THAT(TakeStory(), Not(Contains(HasSubstr("a checkpoint to"))));
  Send("x", 8);
  Run(seconds(2));
  EXPECT_EQ(stored(), (Stored{{"x", 15}}));
  EXPECT_EQ(Read(), (Lines{"x=1", "x=3", "x=7", "x=15"}));
}

TEST_F(DatabaseReplay, IsNotHeldUpByAPublishThatWouldNowFail) {
  Send("x", 1);
  ServeAndRestoreBackup();
  const auto foreign = App("other", {}).Register<int64_t>("out");
  Actor& b = Start("B", [&](App& app) {
    app.Stream<DatabaseSums>("sums", {app.Register<int64_t>("in")}, foreign, &database);
  });
  EXPECT_OK(b.result());
  EXPECT_EQ(stored(), (Stored{{"x", 1}}));

  Send("x", 2);
  Run(seconds(2));
  EXPECT_THAT(b.result().ToString(), HasSubstr("cannot publish to out"));
}

TEST_F(DatabaseReplay, AnEmptyPositionStandsForWhereTheProcessorBegan) {
  Send("old", 100);
  ServeAndRestoreBackup({{"start", "latest"}});
  Send("x", 1);
  ServeAndRestoreBackup({{"start", "latest"}});
  Send("x", 2);
  ASSERT_OK(ServeAndStop({{"start", "earliest"}}));
  EXPECT_EQ(stored(), (Stored{{"x", 3}}));
  EXPECT_EQ(Read(), (Lines{"x=1", "x=3"}));
}

TEST_F(DatabaseReplay, PassesOverWhatWasPassedOverThoughItWouldNowSucceed) {
  fail_always[fmt::format("Process {}", Send("x", 1))] = kNoGood;
  Send("x", 2);
  ASSERT_OK(ServeAndStop({{"on_error", "dead_letter"}}));
  Send("x", std::nullopt);
  Send("x", 4);
  ASSERT_OK(ServeAndStop({{"on_error", "skip"}}));
  fail_always[fmt::format("Process {}", Send("x", 8))] = kNoGood;
  ASSERT_OK(ServeAndStop({{"skip", "sums:in:0:4"}}));
  kafka.Compact({"app.sums.journal", 0}, INT64_MAX, INT64_MAX);
  fail_always.clear();
  database.shards.clear();

  ASSERT_OK(ServeAndStop());
  EXPECT_EQ(stored(), (Stored{{"x", 6}}));
  EXPECT_EQ(Read(), (Lines{"x=2", "x=6"}));
  EXPECT_EQ(Read("app.sums.dead-letters"), Lines{"x=1"});
}

TEST_F(DatabaseReplay, WhatWasPassedOverIsForgottenWithTheInput) {
  Actor& a = Serve({{"on_error", "skip"}});
  const auto blocks = [&] {
    return testing::ReadState(kafka, nullptr, a.plan.streams[0], 0, "piste.passed")->size();
  };
  const auto send_block = [&] {
    Send("x", std::nullopt);
    for (int i = 1; i < 4096; ++i) Send("x", 1);
    Run(seconds(2));
  };
  send_block();
  const auto backup_after_one = database.shards;
  send_block();
  EXPECT_EQ(blocks(), 2U);
  kafka.DeleteRecordsBefore({"in", 0}, 4096);
  send_block();
  send_block();
  EXPECT_EQ(blocks(), 3U);

  Kill(a);
  database.shards = backup_after_one;
  ASSERT_OK(ServeAndStop());
  EXPECT_EQ(stored(), (Stored{{"x", 4 * 4095}}));
}

TEST_F(DatabaseReplay, ARecordThatNowFailsStopsThePartitionWhateverOnErrorSays) {
  for (const int64_t amount : {1, 2, 4}) Send("x", amount);
  ServeAndRestoreBackup();
  fail_always["Process 1"] = kNoGood;
  const absl::Status result = ServeAndStop({{"on_error", "dead_letter"}});
  EXPECT_ERROR(result, "offset 1: no good");
  EXPECT_ERROR(result, "skip=sums:in:0:1");
  EXPECT_THAT(stored(), IsEmpty());
  EXPECT_THAT(Read("app.sums.dead-letters"), IsEmpty());

  EXPECT_OK(ServeAndStop({{"skip", "sums:in:0:1,sums:in:0:2"}}));
  EXPECT_EQ(stored(), (Stored{{"x", 5}}));
}

TEST_F(DatabaseReplay, AFailureThatMayPassIsRetried) {
  for (const int64_t amount : {1, 2}) Send("x", amount);
  ServeAndRestoreBackup();
  fail_once["Process 1"] = absl::UnavailableError("it is down");
  EXPECT_OK(ServeAndStop());
  EXPECT_EQ(stored(), (Stored{{"x", 3}}));
}

TEST_F(DatabaseReplay, ALongOneFlushesEachIntervalAndGoesOnFromThere) {
  for (const int64_t amount : {1, 2, 4}) Send("x", amount);
  ServeAndRestoreBackup();
  Actor& slow = Launch("slow", WithDatabase());
  while (std::ranges::count(TakeSteps(), "Process 0") == 0) {
    slow.fetches = false;
    Run();
    for (size_t inbox = 0; inbox < slow.process->log->inboxes(); ++inbox)
      slow.process->log->Fetch(inbox, 1);
  }
  Run(seconds(2));
  ASSERT_THAT(stored(), Not(IsEmpty()));
  ASSERT_LT(stored().at("x"), 7);
  Kill(slow);
  TakeSteps();

  EXPECT_OK(ServeAndStop());
  EXPECT_THAT(TakeSteps(), Not(Contains("Process 0")));
  EXPECT_EQ(stored(), (Stored{{"x", 7}}));
}

TEST_F(DatabaseReplay, InputThatRetentionHasRemovedStopsThePartition) {
  for (const int64_t amount : {1, 2, 4}) Send("x", amount);
  ServeAndRestoreBackup();
  kafka.DeleteRecordsBefore({"in", 0}, 2);
  const absl::Status result = ServeAndStop();
  EXPECT_ERROR(result, "the database cannot catch up: topic in partition 0: 2 records");
  EXPECT_ERROR(result, "skip=sums:in:0:0");
  EXPECT_THAT(stored(), IsEmpty());

  EXPECT_OK(ServeAndStop({{"skip", "sums:in:0:0"}}));
  EXPECT_OK(ServeAndStop());
  EXPECT_EQ(stored(), (Stored{{"x", 4}}));
}

TEST_F(DatabaseReplay, InputThatCompactionHasThinnedStopsThePartition) {
  kafka.CreateTopic("in", 1, "compact");
  for (const char* key : {"y", "x", "x"}) Send(key, 1);
  ServeAndRestoreBackup();
  kafka.Compact({"in", 0}, INT64_MAX);
  EXPECT_ERROR(ServeAndStop(), "no longer holds the records");
  EXPECT_THAT(stored(), IsEmpty());
}

TEST_F(DatabaseReplay, ASkipNamesWhereTheCatchUpBeganHoweverFarItWasFlushed) {
  kafka.CreateTopic("in", 1, "compact");
  for (const char* key : {"y", "x", "z", "x"}) Send(key, 1);
  ServeAndRestoreBackup();
  kafka.Compact({"in", 0}, INT64_MAX);
  Actor& slow = Launch("slow", WithDatabase());
  slow.fetches = false;
  while (stored().empty()) {
    for (size_t inbox = 0; inbox < slow.process->log->inboxes(); ++inbox)
      slow.process->log->Fetch(inbox, 1);
    Nudge(slow);
    Run(seconds(2));
  }
  Kill(slow);
  EXPECT_ERROR(ServeAndStop(), "skip=sums:in:0:0");
  kafka.DeleteRecordsBefore({"in", 0}, 3);
  EXPECT_ERROR(ServeAndStop(), "skip=sums:in:0:0");
  EXPECT_OK(ServeAndStop({{"skip", "sums:in:0:0"}}));
  EXPECT_EQ(stored(), (Stored{{"x", 1}, {"y", 1}}));
}

TEST_F(DatabaseReplay, AnotherTopicOfTheSameNameStopsThePartition) {
  for (const int64_t amount : {1, 2}) Send("x", amount);
  ServeAndRestoreBackup();
  kafka.DeleteTopic("in");
  for (int length = 1; length <= 3; ++length) {
    Send("y", 1);
    EXPECT_ERROR(ServeAndStop(), "no longer holds the records");
    EXPECT_THAT(stored(), IsEmpty());
  }
}

TEST_F(DatabaseReplay, GoesOnInATopicThatSkipHasAccepted) {
  Send("x", std::nullopt);
  Send("x", 1);
  ASSERT_OK(ServeAndStop({{"on_error", "skip"}}));
  kafka.DeleteTopic("in");
  Send("x", 2);
  ServeAndRestoreBackup({{"skip", "sums:in:0:2"}});
  EXPECT_OK(ServeAndStop());
  EXPECT_EQ(stored(), (Stored{{"x", 3}}));

  database.shards.clear();
  EXPECT_ERROR(ServeAndStop(), "no longer holds the records");
}

TEST_F(DatabaseReplay, APositionThatCannotBeTheJournalsStopsThePartition) {
  Send("x", 1);
  ASSERT_OK(ServeAndStop());
  Send("x", 2);
  stored::DatabasePosition sound;
  ASSERT_TRUE(sound.ParseFromString(database.shards[0].position));
  const auto result_with = [&](const std::string& position) {
    database.shards[0].position = position;
    return ServeAndStop();
  };
  stored::DatabasePosition ahead = sound;
  ahead.set_records(2);
  EXPECT_ERROR(result_with(ahead.SerializeAsString()), "ahead of the journal");
  stored::DatabasePosition foreign = sound;
  foreign.set_journal_id("another");
  EXPECT_ERROR(result_with(foreign.SerializeAsString()), "from another journal");
  stored::DatabasePosition newer = sound;
  newer.set_format(99);
  EXPECT_ERROR(result_with(newer.SerializeAsString()), "format 99");
  EXPECT_ERROR(result_with("17"), "not one that piste has made");
  EXPECT_EQ(Read(), Lines{"x=1"});
}

TEST_F(DatabaseReplay, ADatabaseThatOutlivesItsJournalStopsThePartition) {
  Send("x", 1);
  ASSERT_OK(ServeAndStop());
  kafka.DeleteTopic("app.claims");
  kafka.DeleteTopic("app.sums.journal");
  EXPECT_ERROR(ServeAndStop(), "from another journal");
  EXPECT_EQ(stored(), (Stored{{"x", 1}}));
}

}  // namespace
}  // namespace piste::test
