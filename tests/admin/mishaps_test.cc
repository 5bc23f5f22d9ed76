// Commands that meet a crash, another command, or topics that are no longer what they were.
#include "admin/command_scene.h"
#include "admin/loan.h"
#include "piste_database.pb.h"
#include "replay/mending_scene.h"

namespace piste::test {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;

class Mishaps : public CommandScene {
 protected:
  // The old topic ends at 3, and its offset 1 was skipped. The app stops at the new one.
  void SkipAndMakeTopicAgain(std::initializer_list<int64_t> amounts) {
    for (const int64_t amount : {1, -1, 1}) Send("k", amount);
    Begin();
    ASSERT_OK(Do(Skipping()));
    StopAll();
    kafka.DeleteTopic("in");
    kafka.CreateTopic("in", 1);
    for (const int64_t amount : amounts) Send("k", amount);
    Begin();
    ASSERT_THAT(Status().at(0).cause, HasSubstr("made again"));
  }

  absl::Status DoWithOldPlan(const Planner& planner, const std::function<void()>& meanwhile) {
    return Do([&](admin::Connection& app) {
      absl::StatusOr<admin::Change> change = planner(app);
      meanwhile();
      return change;
    });
  }

  absl::Status EditPosition(const std::string& processor,
                            const std::function<void(stored::Position&)>& edit) {
    return Do([&](admin::Connection& app) -> absl::StatusOr<admin::Change> {
      PISTE_ASSIGN_OR_RETURN(const auto loan, admin::Loan::Take(app, {{{processor, 0}}}));
      admin::Positions positions = loan->positions();
      edit(positions.begin()->second);
      PISTE_RETURN_IF_ERROR(loan->Commit(positions));
      return admin::Change();
    });
  }
};

TEST_F(Mishaps, TheSkipOfARecordIsNoConsentToLoseTheNext) {
  for (const int64_t amount : {1, -1, 10, 100}) Send("k", amount);
  Begin();
  StopAll();
  ASSERT_OK(Do(Skipping()));
  kafka.DeleteRecordsBefore({"in", 0}, 3);
  Begin();
  EXPECT_THAT(Status().at(0).cause, HasSubstr("2 records (offsets 1 to 2) were deleted"));
  EXPECT_ERROR(Do(Skipping()), "--offset 1");
  ASSERT_OK(Do(Skipping({.offset = 1})));
  EXPECT_THAT(Read(), ElementsAre("k=1", "k=101"));
}

TEST_F(Mishaps, NoSkipPassesARecordOfTheNextTopicOfThatName) {
  SkipAndMakeTopicAgain({10, -2, 100, -3});
  ASSERT_OK(Do(Skipping({.offset = 3})));
  EXPECT_THAT(Status().at(0).cause, HasSubstr("offset 1: it is negative"));
  ASSERT_OK(Do(Skipping({.offset = 1})));
  EXPECT_THAT(Status().at(0).cause, HasSubstr("offset 3: it is negative"));
}

TEST_F(Mishaps, TheSettingThatPassesToANewTopicWithdrawsTheOldOnesSkips) {
  SkipAndMakeTopicAgain({10, -2, 100});
  for (const Settings& settings : {Settings{{"skip", "texts:in:0:3"}}, Settings{}}) {
    StopAll();
    Begin(WithTexts(), settings);
    EXPECT_THAT(Status().at(0).cause, HasSubstr("offset 1: it is negative"));
  }
}

TEST_F(Mishaps, TheSettingLeavesTheSkipsThatAreMadeForTheNewTopic) {
  SkipAndMakeTopicAgain({-2, 10, 100, -3});
  StopAll();
  Begin(WithTexts(), {{"skip", "texts:in:0:3"}});
  ASSERT_OK(Do(Skipping({.offset = 0})));
  EXPECT_THAT(Read(), ElementsAre("k=1", "k=2", "k=12", "k=112"));
  EXPECT_THAT(Status().at(0).cause, HasSubstr("offset 3: it is negative"));
}

TEST_F(Mishaps, AResetWithdrawsSkips) {
  SkipAndMakeTopicAgain({10, -2});
  ASSERT_OK(Do(Resetting({Target::kStart}, ResetRequest::kKeep)));
  EXPECT_THAT(plan, Contains(HasSubstr("Withdraw the skips")));
  EXPECT_THAT(Status().at(0).cause, HasSubstr("offset 1: it is negative"));
}

TEST_F(Mishaps, ADatabaseThatLagsCatchesUpAcrossResets) {
  Begin(WithDatabase());
  Answer("k", 1);
  const auto behind = database.shards;
  Answer("k", 10);
  StopAll();
  Send("k", 100);
  ASSERT_OK(Do(Resetting({Target::kStart}, ResetRequest::kKeep)));
  ASSERT_OK(Do(Resetting({Target::kEnd}, ResetRequest::kKeep)));
  for (const auto& shards : {behind, decltype(behind)()}) {
    StopAll();
    database.shards = shards;
    Begin(WithDatabase());
    EXPECT_EQ(stored(), (Stored{{"k", 11}}));
  }
  const auto level = database.shards;
  Answer("k", 1000);
  StopAll();
  database.shards = level;
  Begin(WithDatabase());
  EXPECT_EQ(stored(), (Stored{{"k", 1011}}));
  EXPECT_EQ(Read().size(), 3);
}

TEST_F(Mishaps, AHalfRenamedProcessorIsNotDropped) {
  Begin();
  Answer("k", 1);
  StopAll();
  ASSERT_OK(EditPosition("texts", [](stored::Position& position) {
    position.mutable_unfinished()->set_command("piste rename app --processor texts --to notes");
  }));
  EXPECT_ERROR(Do(Dropping({"texts"})), "`piste rename app --processor texts --to notes`");
  ASSERT_OK(Do(Renaming({"texts"}, "notes")));
  Begin(WithTexts("notes"));
  EXPECT_EQ(Answer("k", 1), Lines{"k=2"});
}

struct RenameWithALetter : CommandScene {
  void TestBody() override {}
  // Gives whether the first run was killed.
  bool Play(int steps) {
    steps_at_once = 2;
    Begin(WithTexts(), kLetters);
    Answer("k", 1);
    EXPECT_OK(Do(Resetting({Target::kEnd}, ResetRequest::kClear)));
    Answer("k", -1);
    StopAll();
    const bool killed = absl::IsCancelled(Do(Renaming({"texts"}, "notes"), steps));
    EXPECT_OK(Do(Renaming({"texts"}, "notes")));
    Begin(WithTexts("notes"), kLetters);
    EXPECT_EQ(Read("app.notes.dead-letters"), Lines{"k=-1"}) << steps;
    return killed;
  }
};

TEST(Interrupted, RenameAsksForNoRedrive) {
  int steps = 0;
  while (RenameWithALetter().Play(steps) && !HasFailure()) ++steps;
  EXPECT_GT(steps, 10);
}

TEST_F(Mishaps, TimersAreRenamedOnlyOnceTheirLettersAreRedriven) {
  bool mended = false;
  const Sums::Hook hook = [&](int64_t /*number*/, Context& /*context*/) {
    return mended ? absl::OkStatus() : absl::InvalidArgumentError("it is bad");
  };
  Begin(
      [&](App& app) {
        app.Stream<Timed>("p", {app.Register<int64_t>("in")}, app.Register<int64_t>("out"), hook);
      },
      kLetters);
  Answer("alarm", 7);
  kafka.now_ms += 6000;
  Pass(seconds(6));
  ASSERT_EQ(Read("app.p.dead-letters").size(), 1);
  EXPECT_ERROR(Do(Renaming({.table = "alarms"}, "bells")), "`piste redrive app --processor p`");
  mended = true;
  ASSERT_OK(Do([](admin::Connection& app) -> absl::StatusOr<admin::Change> {
    PISTE_ASSIGN_OR_RETURN(const admin::Survey survey, SurveyLetters(app, {{"p", 0}}));
    PISTE_RETURN_IF_ERROR(AskForRedrive(app, survey));
    return admin::Change();
  }));
  EXPECT_EQ(Read().size(), 1);
  StopAll();

  ASSERT_OK(EditPosition("p", [](stored::Position& position) {
    position.mutable_replay()->mutable_clock()->mutable_overdue()->set_state("alarms");
  }));
  ASSERT_OK(Do(Renaming({.table = "alarms"}, "bells")));
  ASSERT_OK(EditPosition("p", [](const stored::Position& position) {
    EXPECT_EQ(position.replay().clock().overdue().state(), "bells");
  }));
}

TEST_F(Mishaps, TheSkipOfATimerFollowsItsTableToANewName) {
  const Sums::Hook hook = [](int64_t, Context&) { return absl::InvalidArgumentError("it is bad"); };
  Begin([&](App& app) {
    app.Stream<Timed>("p", {app.Register<int64_t>("in")}, app.Register<int64_t>("out"), hook);
  });
  Answer("alarm", 7);
  kafka.now_ms += 6000;
  Pass(seconds(6));
  StopAll();
  ASSERT_OK(Do(Skipping()));
  ASSERT_OK(Do(Renaming({.table = "alarms"}, "bells")));
  Lines topics;
  ASSERT_OK(Do([&](admin::Connection& app) {
    for (const auto& [key, skip] : app.claims().skips()) topics.push_back(skip.place().topic());
    return admin::Change();
  }));
  EXPECT_THAT(topics, ElementsAre(::testing::StartsWith("@bells#")));
}

TEST_F(Mishaps, ANameIsNotFreedWhileItsLettersStay) {
  Begin(
      [](App& app) {
        WithTexts()(app);
        WithTexts("mender", {"a"}, "app.texts.dead-letters")(app);
      },
      kLetters);
  Send("k", -1);
  Pass(seconds(2));
  StopAll();
  EXPECT_ERROR(Do(Dropping({"texts"}, /*reuse=*/true)), "would take them for its own");
  EXPECT_OK(Do(Dropping({"mender"})));
  EXPECT_OK(Do(Dropping({"texts"}, /*reuse=*/true)));
}

TEST_F(Mishaps, ARenameDeletesNoPartitionThatCameSinceItsPlan) {
  Begin(WithCopy());
  Answer("k", 1);
  StopAll();
  const auto grow = [&] { EXPECT_OK(kafka.Grow("app.copy.journal", 2)); };
  EXPECT_ERROR(DoWithOldPlan(Renaming({"copy"}, "echo"), grow), "since the plan was made");
  EXPECT_EQ(kafka.CountPartitions("app.copy.journal"), 2);
}

TEST_F(Mishaps, ADropLeavesANameThatHasComeBack) {
  Begin();
  Answer("k", 1);
  ASSERT_OK(Do(Dropping({"texts"})));
  const Planner free = Dropping({"texts"}, /*reuse=*/true);
  const auto free_and_start = [&] {
    EXPECT_OK(Do(free));
    Begin();
  };
  EXPECT_ERROR(DoWithOldPlan(free, free_and_start), "has come back");
  EXPECT_EQ(Answer("k", 1), Lines{"k=2"});

  StopAll();
  on_step = [&] {
    if (kafka.Committed({"app.claims", 0}).back().key != "journal/texts/0") return;
    EXPECT_OK(kafka.Produce("", {"app.claims", 0}, {.key = "retired/texts//"}).status());
  };
  EXPECT_ERROR(Do(Dropping({"texts"})), "has freed the name");
  EXPECT_EQ(kafka.CountPartitions("app.texts.journal"), 1);
}

TEST_F(Mishaps, AnImportSaysWhichNamesAreNewBeforeItCreatesThem) {
  kafka.CreateTopic("in", 1);
  const auto look = [&] { EXPECT_THAT(kafka.List().value(), Not(Contains(HasSubstr("app.")))); };
  ASSERT_OK(DoWithOldPlan(Importing({{{"in", 0}, 0}}), look));
  EXPECT_THAT(plan.at(0), HasSubstr(R"(Create the processor "texts" in the new app "app")"));
}

// Every later version must read these bytes.
TEST(Samples, OfALossAndOfADatabaseThatWasResetAreRead) {
  stored::Skip skip;
  ASSERT_TRUE(skip.ParseFromString("\10\1\22\5texts\42\10\12\2in\20\1\30\1"));
  EXPECT_TRUE(engine::ObstacleIn(skip).loss);
  stored::DatabaseProgress progress;
  ASSERT_TRUE(progress.ParseFromString("\72\12\10\3\22\6\12\2in\20\5"));
  EXPECT_EQ(progress.before_reset().origin_offset(), 3);
  EXPECT_EQ(progress.before_reset().input().next_offset(), 5);
}

}  // namespace
}  // namespace piste::test
