#include "admin/command_scene.h"
#include "admin/rewrite.h"
#include "unit/joins.h"

namespace piste::test {
namespace {

using ::testing::ElementsAre;
using Changes = CommandScene;

TEST_F(Changes, StatusShowsOwnersLagAndAStopAlsoAfterTheAppHasGone) {
  Begin(WithTexts(), {{"standbys", "1"}});
  Begin(WithTexts(), {{"standbys", "1"}});
  Answer("k", 1);
  admin::PartitionStatus status = Status().at(0);
  EXPECT_EQ(status.state, "running");
  EXPECT_EQ(status.owner, "p0:0");
  EXPECT_EQ(status.standbys, Lines{"p1:0"});
  EXPECT_EQ(status.rows, 1);

  Answer("k", -1);
  Answer("k", 1);
  StopAll();
  status = Status().at(0);
  EXPECT_EQ(status.state, "stopped");
  EXPECT_EQ(status.owner, "");
  EXPECT_THAT(status.cause, HasSubstr("offset 1: it is negative"));
  EXPECT_THAT(status.cause, HasSubstr("piste skip app --processor texts --partition 0 --offset 1"));
  EXPECT_EQ(status.inputs.at(0).next_offset, 1);
  EXPECT_EQ(status.inputs.at(0).lag, 2);

  Begin(WithTexts(), {{"on_error", "skip"}});
  EXPECT_EQ(Status().at(0).state, "running");
}

TEST_F(Changes, ASecondSkipMustNameItsRecord) {
  for (const int64_t amount : {-1, -2, 3}) Send("k", amount);
  Begin();
  ASSERT_OK(Do(Skipping()));
  EXPECT_THAT(plan, ElementsAre(HasSubstr("offset 0: it is negative.")));
  EXPECT_ERROR(Do(Skipping()), "--partition 0 --offset 1");
  ASSERT_OK(Do(Skipping({.offset = 0})));
  EXPECT_THAT(plan, ElementsAre(HasSubstr("Nothing to do")));
  EXPECT_ERROR(Do(Skipping({.offset = 7})), "is not stopped at that offset");
  EXPECT_THAT(Read(), IsEmpty());
  ASSERT_OK(Do(Skipping({.offset = 1})));
  EXPECT_EQ(Read(), Lines{"k=3"});
}

TEST_F(Changes, SkipGoesOnAfterRetentionAndWaitsForTheApp) {
  Begin();
  Answer("k", 1);
  StopAll();
  for (const int64_t amount : {10, 100}) Send("k", amount);
  kafka.DeleteRecordsBefore({"in", 0}, 2);
  Begin();
  StopAll();
  ASSERT_OK(Do(Skipping()));
  Begin();
  EXPECT_THAT(Read(), ElementsAre("k=1", "k=101"));
}

TEST_F(Changes, ResetGoesToEachKindOfPlace) {
  Begin();
  for (const int64_t amount : {1, 10, 100}) Send("k", amount, {"in", 0}, amount);
  Pass(seconds(2));
  EXPECT_ERROR(Do(Resetting({Target::kStart}, ResetRequest::kUnsaid)), "--clear-state");
  EXPECT_ERROR(Do(Resetting({Target::kOffset, 4}, ResetRequest::kKeep)), "ends at 3");
  ASSERT_OK(Do(Resetting({Target::kOffset, 2}, ResetRequest::kKeep)));
  EXPECT_EQ(Read().back(), "k=211");
  ASSERT_OK(Do(Resetting({Target::kTime, 5}, ResetRequest::kClear)));
  EXPECT_EQ(Read().back(), "k=110");
  Answer("k", -1);
  ASSERT_OK(Do(Resetting({Target::kEnd}, ResetRequest::kKeep)));
  EXPECT_EQ(Answer("k", 1), Lines{"k=111"});
}

TEST_F(Changes, AResetToTheEndRepeatsNothingThatCameSinceItsPlan) {
  Begin(WithCopy());
  Answer("k", 0);
  int64_t sent = 0;
  on_step = [&] { Send("k", ++sent); };
  ASSERT_OK(Do(Resetting({Target::kEnd}, ResetRequest::kUnsaid)));
  const Lines published = Read();
  EXPECT_EQ(std::set(published.begin(), published.end()).size(), published.size());
  EXPECT_EQ(published.back(), fmt::format("k={}", sent));
}

TEST_F(Changes, AStandbyAndAStaleCacheForgetAClearedState) {
  Begin(WithTexts(), {}, {&files});
  Answer("k", 5);
  Answer("large", 600'000);
  StopAll();
  Actor& owner = Begin(WithTexts(), {{"standbys", "1"}});
  Begin(WithTexts(), {{"standbys", "1"}});
  ASSERT_OK(Do(Resetting({Target::kEnd}, ResetRequest::kClear)));
  Kill(owner);
  EXPECT_EQ(Answer("large", 1), Lines{"large=1"});
  StopAll();
  Begin(WithTexts(), {}, {&files});
  EXPECT_EQ(Answer("k", 1), Lines{"k=1"});
  EXPECT_THAT(Told("stale"), IsEmpty());
}

TEST_F(Changes, AViewIsUpToDateWhenItsOwnerReturns) {
  kafka.CreateTopic("rates", 1, "compact");
  Send("k", 2, {"rates", 0});
  Begin(WithConvert());
  Answer("k", 10);
  bool changed = false;
  on_step = [&] {
    if (!Told("stepping aside").empty() && !std::exchange(changed, true))
      Send("k", 3, {"rates", 0});
  };
  ASSERT_OK(Do(Resetting({Target::kStart}, ResetRequest::kKeep)));
  EXPECT_THAT(Read(), ElementsAre("k=20", "k=30"));
}

TEST_F(Changes, TwoCommandsAtOnceTakeTurns) {
  kafka.CreateTopic("in", 2);
  Begin();
  Answer("k", 1);
  // Its name comes first, so it may take all the seats before this one takes any.
  testing::MemoryOwnership other(zookeeper, "a command");
  other.Announce({.processors = {{"texts", 2}}, .leaving = true, .borrowed = {{"texts", 0}}});
  int steps = 0;
  on_step = [&] {
    if (++steps < 100) {
      other.Sync(commands_time());
      EXPECT_TRUE(std::ranges::none_of(
          zookeeper.nodes, [](const auto& node) { return node.second.seat.member == "command1"; }));
    }
  };
  ASSERT_OK(Do(Resetting({Target::kStart}, ResetRequest::kClear)));
  EXPECT_GT(steps, 100);
  EXPECT_THAT(Read(), ElementsAre("k=1", "k=1"));
}

TEST_F(Changes, ARunUntilTheEndStepsAsideAndFinishes) {
  Begin();
  Answer("k", 1);
  StopAll();
  Send("k", 1);
  Actor& actor = Launch("batch", WithTexts(), {{"until_end", "true"}});
  actor.fetches = false;
  ASSERT_OK(Do(Resetting({Target::kStart}, ResetRequest::kClear)));
  EXPECT_FALSE(actor.exited());
  actor.fetches = true;
  Pass(seconds(2));
  EXPECT_TRUE(actor.exited());
  EXPECT_THAT(Read(), ElementsAre("k=1", "k=1", "k=2"));
}

TEST_F(Changes, ACommandThatHasLostItsSeatsCommitsNothing) {
  Begin();
  Answer("k", 1);
  bool frozen = false;
  on_step = [&] {
    if (frozen || kafka.Committed({"app.texts.journal", 0}).back().key != "S") return;
    frozen = true;
    Pass(seconds(10));
  };
  EXPECT_TRUE(absl::IsUnavailable(Do(Resetting({Target::kStart}, ResetRequest::kClear))));
  EXPECT_EQ(Answer("k", 1), Lines{"k=2"});
}

TEST_F(Changes, ADatabaseIsKeptClearedAndRenamed) {
  Begin(WithDatabase());
  for (const int64_t amount : {1, 10}) Answer("k", amount);
  StopAll();
  Send("k", 100);
  ASSERT_OK(Do(Resetting({Target::kEnd}, ResetRequest::kKeep)));
  // It must catch up without the record that the reset has left out.
  const auto backup = database.shards;
  Begin(WithDatabase());
  Answer("k", 1000);
  StopAll();
  database.shards = backup;
  Begin(WithDatabase());
  EXPECT_EQ(stored().at("k"), 1011);

  ASSERT_OK(Do(Resetting({Target::kOffset, 3}, ResetRequest::kClear)));
  EXPECT_THAT(Status().at(0).cause, HasSubstr("empty it"));
  StopAll();
  database.shards.clear();
  Begin(WithDatabase());
  EXPECT_EQ(stored().at("k"), 1000);

  for (const char* table : {"piste.progress", "piste.passed"})
    EXPECT_ERROR(Do(Dropping({.table = table})), "piste's own");
  kafka.Compact({"app.sums.journal", 0}, INT64_MAX, INT64_MAX);
  ASSERT_OK(Do(Renaming({"sums"}, "totals")));
  Begin([&](App& app) {
    app.Stream<DatabaseSums>("totals", {app.Register<int64_t>("in")}, app.Register<int64_t>("out"),
                             &database);
  });
  Answer("k", 1);
  EXPECT_EQ(stored().at("k"), 1001);
  EXPECT_EQ(database.refusals, 0);
}

TEST_F(Changes, ANameComesBackWithoutItsOldCache) {
  Begin(WithTexts(), {}, {&files});
  Answer("k", 1);
  ASSERT_OK(Do(Renaming({"texts"}, "notes")));
  EXPECT_THAT(exits, ElementsAre(HasSubstr("renamed to \"notes\"")));
  Begin(WithTexts("notes"));
  Answer("k", 1);
  ASSERT_OK(Do(Renaming({"notes"}, "texts")));
  Begin(WithTexts(), {}, {&files});
  EXPECT_EQ(Answer("k", 1), Lines{"k=3"});
}

TEST_F(Changes, RenameAndDropRefuseMistakes) {
  Begin([](App& app) {
    const auto in = app.Register<int64_t>("in");
    const auto out = app.Register<int64_t>("out");
    app.Stream<Texts>("texts", {in}, out, Lines{"a", "b"});
    app.Stream<Copy>("copy", {in}, out);
  });
  Answer("k", 1);
  EXPECT_ERROR(Do(Renaming({"texts"}, "copy")), "is in use");
  EXPECT_ERROR(Do(Renaming({"texts"}, "a.b")), "cannot name a processor");
  EXPECT_ERROR(Do(Renaming({"text"}, "x")), "It has: copy, texts");
  EXPECT_ERROR(Do(Renaming({"texts", "a"}, "b")), "has a table \"b\" already");
  EXPECT_ERROR(Do(Dropping({"texts", "c"})), "There are: a, b");
  EXPECT_ERROR(Do(Dropping({.table = "a"})), "Choose with --processor");
  EXPECT_EQ(Answer("k", 1).size(), 2);
}

TEST_F(Changes, ADroppedNameIsRefusedUntilItIsFreed) {
  Begin();
  Answer("k", 5);
  ASSERT_OK(Do(Dropping({.table = "a"})));
  EXPECT_THAT(exits, ElementsAre(HasSubstr("piste drop app --processor texts --table a --reuse")));
  ASSERT_OK(Do(Dropping({.table = "a"}, /*reuse=*/true)));
  Begin();
  EXPECT_EQ(Answer("k", 1), Lines{"k=1"});

  StopAll();
  kafka.DeleteTopic("app.texts.journal");
  Begin();
  EXPECT_THAT(exits.back(), HasSubstr("piste drop app --processor texts --reuse"));
  ASSERT_OK(Do(Dropping({"texts"}, /*reuse=*/true)));
  Begin();
  EXPECT_EQ(Read().back(), "k=6");
}

TEST_F(Changes, AnInputIsDroppedAndTheStateStays) {
  kafka.CreateTopic("other", 1);
  Send("k", 5, {"other", 0});
  Begin(WithTexts("texts", {"a"}, "other"));
  StopAll();
  Begin();
  EXPECT_THAT(exits.back(), HasSubstr("piste drop app --processor texts --input other"));
  ASSERT_OK(Do(Dropping({.input = "other"})));
  Begin(WithTexts("texts", {"a"}, "other"));
  EXPECT_THAT(exits.back(), HasSubstr("has been dropped"));
  Begin();
  EXPECT_EQ(Answer("k", 1), Lines{"k=6"});
}

TEST_F(Changes, AResetOfAnIdlePartitionDoesNotBringADroppedInputBack) {
  kafka.CreateTopic("in", 2);
  kafka.CreateTopic("other", 2);
  Send("k", 5, {"other", 0});
  Begin(WithTexts("texts", {"a"}, "other"));
  StopAll();
  ASSERT_OK(Do(Dropping({.input = "other"})));
  kafka.DeleteTopic("other");
  kafka.group_offsets["app.texts"] = {{{"in", 0}, 0}, {{"other", 0}, 1}};
  EXPECT_OK(Do([](admin::Connection& app) {
    return PlanReset(app, {.partitions = {1}, .to = {Target::kEnd}, .state = ResetRequest::kKeep});
  }));
}

TEST_F(Changes, ANewInputIsPlacedAfterTheOnlyOneIsDropped) {
  kafka.CreateTopic("other", 1);
  Send("k", 5, {"other", 0});
  Send("k", 100);
  Begin(WithTexts("texts", {"a"}, "other"));
  StopAll();
  ASSERT_OK(Do(Dropping({.input = "other"})));
  EXPECT_ERROR(Do(Resetting({Target::kEnd}, ResetRequest::kKeep)), "Name one with --topic");
  ASSERT_OK(Do([](admin::Connection& app) {
    return PlanReset(app, {.topic = "in", .to = {Target::kEnd}, .state = ResetRequest::kKeep});
  }));
  Begin();
  EXPECT_EQ(Answer("k", 1), Lines{"k=6"});
}

TEST_F(Changes, ALargeStateGoesInBoundedTransactions) {
  steps_at_once = 100;
  Begin();
  for (int key = 0; key < 20; ++key) Send(std::to_string(key), 700'000);
  Pass(seconds(2));
  const size_t before = kafka.Committed({"app.texts.journal", 0}).size();
  ASSERT_OK(Do(Renaming({.table = "a"}, "b")));
  const auto journal = kafka.Committed({"app.texts.journal", 0});
  size_t bytes = 0;
  for (size_t i = before; i < journal.size(); ++i) {
    bytes = journal[i].key == "P" ? 0 : bytes + journal[i].value.value_or("").size();
    ASSERT_LT(bytes, admin::kTransactionBytes + 700'000);
  }
  Begin(WithTexts("texts", {"b"}));
  for (int key = 0; key < 20; ++key)
    EXPECT_EQ(Answer(std::to_string(key), 0), Lines{fmt::format("{}=700000", key)});
}

TEST_F(Changes, ImportRefusesWhatWouldRepeatOrLoseRecords) {
  Send("k", 1);
  EXPECT_ERROR(Do(Importing({})), "has no positions");
  EXPECT_ERROR(Do(Importing({{{"in", 0}, 2}})), "ends at 1");
  EXPECT_ERROR(Do(Importing({{{"in", 1}, 0}})), "lacks");
  Begin();
  EXPECT_ERROR(Do(Importing({{{"in", 0}, 0}})), "has a position in in already");
}

TEST_F(Changes, MovedGroupOffsetsAreReportedAndUndone) {
  const auto move_to = [&](int64_t offset) {
    kafka.group_offsets["app.texts"] = kafka.foreign_offsets["app.texts"] = {{{"in", 0}, offset}};
  };
  Actor& first = Begin();
  Answer("k", 1);
  first.stalled = {MemoryLog::kOffsets};
  Answer("k", 1);
  Kill(first);
  ASSERT_EQ((kafka.group_offsets["app.texts"][{"in", 0}]), 1);
  Begin();
  StopAll();
  // As a build that does not sign its offsets leaves them.
  move_to(2);
  Send("k", 1);
  Begin();
  EXPECT_THAT(Told("moved"), IsEmpty());

  move_to(0);
  Pass(seconds(10));
  EXPECT_THAT(Told("moved"), ElementsAre(HasSubstr("`piste reset app --processor texts`")));
  StopAll();
  move_to(1);
  Begin();
  EXPECT_EQ(Told("The journal rules").size(), 2);
  EXPECT_EQ((kafka.group_offsets["app.texts"][{"in", 0}]), 3);
  EXPECT_EQ(Read().size(), 3);
}

TEST_F(Changes, AMoveIsSeenInAPartitionThatStartsLater) {
  kafka.CreateTopic("in", 2);
  kafka.foreign_offsets["app.texts"] = {{{"in", 1}, 7}};
  zookeeper.nodes[{"texts", 1}] = {.session = 999, .seat = {.holder = "another"}};
  Actor& actor = Launch("A", WithTexts());
  actor.stalled = {MemoryLog::kOffsets};
  Pass(seconds(1));
  zookeeper.EndSession(999);
  Pass(seconds(1));
  actor.stalled.clear();
  Pass(seconds(1));
  EXPECT_THAT(Told("moved"), ElementsAre(HasSubstr("partition 1 to 7")));
}

// Every later version must read these bytes.
TEST_F(Changes, SamplesOfWhatCommandsStoreAreRead) {
  ASSERT_OK(Plan(WithTexts()).status());
  const auto store = [&](const char* topic, const char* key, const char* value) {
    ASSERT_OK(kafka.Produce("", {topic, 0}, {.key = key, .value = value}).status());
  };
  for (const int64_t amount : {1, -1, 10}) Send("k", amount);
  store("app.claims", "stop/texts/0", "\10\1\22\5texts\42\3bad\52\6\12\2in\20\1\60\1");
  EXPECT_EQ(Status().at(0).cause, "bad");
  store("app.claims", "skip/texts/0/in/1", "\10\1\22\5texts\42\6\12\2in\20\1\50\1");
  store("app.texts.journal", "P", "\10\2\50\1\122\5\12\3cmd");
  Begin();
  EXPECT_THAT(Told("`cmd` has begun"), Not(IsEmpty()));
  StopAll();
  store("app.texts.journal", "P", "\10\1\50\1\132\2\10\144");
  Begin();
  EXPECT_THAT(Told("running in epoch 104"), Not(IsEmpty()));
  EXPECT_THAT(Read(), ElementsAre("k=1", "k=11"));
  StopAll();
  store("app.claims", "retired/texts/a/", "\10\1\22\5texts\32\1a\52\1b");
  Begin();
  EXPECT_THAT(exits.back(), HasSubstr("renamed to \"b\""));
  const auto member = engine::DecodeMember(
      R"({"workers":1,"leaving":true,"processors":[{"name":"p","partitions":2,"borrowed":[1]}]})");
  EXPECT_THAT(member.value().borrowed, ElementsAre(engine::PartitionId{"p", 1}));
}

TEST(Targets, AreReadAsUsersWriteThem) {
  for (const char* text : {"start", "end", "0", "42", "2025-01-31T12:00:00.25Z"})
    EXPECT_EQ(admin::ParseTarget(text).value().ToString(), text);
  EXPECT_EQ(admin::ParseTarget("2025-01-31").value().ToString(), "2025-01-31T00:00:00Z");
  EXPECT_EQ(admin::ParseTarget("2025-01-31T12:00+02:00").value().ToString(),
            "2025-01-31T10:00:00Z");
  for (const char* text : {"", "-1", "noon", "2025-01-31T12:00:00", "infinite-future"})
    EXPECT_ERROR(admin::ParseTarget(text).status(), "is no place");
}

class ReadLetters : public CommandScene {
 protected:
  void DropTheirWriter(const Settings& settings) {
    const auto wire = [](App& app) {
      WithTexts()(app);
      WithTexts("mender", {"a"}, "app.texts.dead-letters")(app);
    };
    Begin(wire, settings);
    Send("k", -1);
    Pass(seconds(2));
    StopAll();
    kafka.group_offsets.clear();
    ASSERT_OK(Do(Dropping({"texts"})));
  }
};

TEST_F(ReadLetters, StayThoughTheReadersGroupHasExpired) {
  DropTheirWriter({{"on_error", "dead_letter"}});
  EXPECT_EQ(Read("app.texts.dead-letters"), Lines{"k=-1"});
}

TEST_F(ReadLetters, StayThoughTheReaderHasStoppedAtTheFirst) {
  DropTheirWriter({{"on_error.texts", "dead_letter"}});
  EXPECT_EQ(Read("app.texts.dead-letters"), Lines{"k=-1"});
}

}  // namespace
}  // namespace piste::test
