// Each command is killed after each of its steps in turn, with the app running, and is run again.
#include "admin/command_scene.h"
#include "admin/letters.h"

namespace piste::test {
namespace {

using ::testing::AnyOf;
using ::testing::ElementsAre;

class Trial : public CommandScene {
 public:
  explicit Trial(int steps) : steps_(steps) {
    steps_at_once = 2;
    kafka.CreateTopic("in", 2);
  }

  void TestBody() override {}
  bool killed() const { return killed_; }

  void Skip() {
    for (const int64_t amount : {1, -1, -2, 10}) Send("k", amount);
    Begin();
    Interrupt(Skipping());
    Do(Skipping()).IgnoreError();
    EXPECT_THAT(Status().at(0).cause, HasSubstr("offset 2"));
    EXPECT_EQ(Read(), Lines{"k=1"});
  }

  void Clear() {
    Fill();
    const Planner reset = Resetting({Target::kEnd}, ResetRequest::kClear);
    Interrupt(reset);
    // All of the state, none of it, or no answer.
    const Lines probes = Probe();
    EXPECT_THAT(probes, AnyOf(kWhole, ElementsAre("k=0", "large=0"), IsEmpty()));
    if (probes.empty()) {
      EXPECT_THAT(Status().at(1).cause, HasSubstr("`piste reset app"));
    }
    ASSERT_OK(Do(reset));
    EXPECT_THAT(Probe(), ElementsAre("k=0", "large=0"));
    EXPECT_THAT(exits, IsEmpty());
  }

  void RenameProcessor() {
    Fill({{"on_error", "dead_letter"}});
    Answer("bad", -1, 1);
    EXPECT_EQ(Redrive("texts"), 1);
    Answer("worse", -2, 1);
    ChangeBuild(Renaming({"texts"}, "notes"), WithTexts("notes", {"a", "b"}), kWhole);
    EXPECT_THAT(Read("app.notes.dead-letters"), ElementsAre("bad=-1", "bad=-1", "worse=-2"));
    EXPECT_EQ(Redrive("notes"), 2);
    EXPECT_EQ(kafka.group_offsets["app.notes"].size(), 2);
    ExpectGone();
  }

  void RenameTable() {
    Fill();
    ChangeBuild(Renaming({.table = "a"}, "c"), WithTexts("texts", {"c", "b"}), kWhole);
  }

  void DropTable() {
    Fill();
    ChangeBuild(Dropping({.table = "a"}), WithTexts("texts", {"b"}), {"k=7", "large=300000"});
  }

  void DropProcessor() {
    Fill({{"on_error", "dead_letter"}});
    Interrupt(Dropping({"texts"}));
    EXPECT_THAT(Probe(), AnyOf(kWhole, IsEmpty()));
    ASSERT_OK(Do(Dropping({"texts"})));
    ExpectGone();
    ExpectOldBuildRefused();
  }

  void Import() {
    for (const int32_t partition : {0, 0, 1}) Send("k", 1, {"in", partition});
    const Planner import = Importing({{{"in", 0}, 1}, {{"in", 1}, 1}});
    Interrupt(import);
    ASSERT_OK(Do(import));
    Begin();
    ASSERT_OK(Do(import));
    EXPECT_EQ(Read(), Lines{"k=1"});
  }

 private:
  inline static const Lines kWhole{"k=14", "large=600000"};

  // A pinned owner, another with a cache, and rows that are whole, in pieces and outdated.
  void Fill(Settings settings = {}) {
    settings["standbys"] = "1";
    Begin(WithTexts("texts", {"a", "b"}), settings, {&files});
    settings["partition"] = "1";
    Begin(WithTexts("texts", {"a", "b"}), settings);
    Answer("k", 3);
    Answer("k", 4);
    Answer("large", 300'000, 1);
  }

  void Interrupt(const Planner& planner) {
    const absl::Status result = Do(planner, steps_);
    killed_ = !result.ok();
    EXPECT_TRUE(result.ok() || absl::IsCancelled(result)) << result;
  }

  // Gives how many letters of partition 1 have waited for it.
  int64_t Redrive(const std::string& processor) {
    admin::Survey survey;
    EXPECT_OK(Do([&](admin::Connection& app) -> absl::StatusOr<admin::Change> {
      PISTE_ASSIGN_OR_RETURN(survey, SurveyLetters(app, {{processor, 1}}));
      return admin::Change{.apply = [&] { return AskForRedrive(app, survey); }};
    }));
    return survey[{processor, 1}].waiting;
  }

  Lines Probe() {
    Lines answers = Answer("k", 0);
    for (const std::string& answer : Answer("large", 0, 1)) answers.push_back(answer);
    return answers;
  }

  // Each probe is answered once, and rightly, by whichever build gets to it.
  void ChangeBuild(const Planner& planner, const Wire& newer, const Lines& expected) {
    const auto before = std::ssize(Read());
    Interrupt(planner);
    Probe();
    Begin(newer);
    ASSERT_OK(Do(planner));
    ASSERT_OK(Do(planner));
    EXPECT_THAT(plan, ElementsAre(HasSubstr("Nothing to do")));
    StopAll();
    Begin(newer, {}, {&files});
    Lines answers = Read();
    answers.erase(answers.begin(), answers.begin() + before);
    std::ranges::sort(answers);
    EXPECT_THAT(answers, AnyOf(kWhole, expected));
    EXPECT_EQ(Probe(), expected) << ::testing::PrintToString(exits);
    StopAll();
  }

  void ExpectGone() {
    EXPECT_EQ(kafka.CountPartitions("app.texts.journal"), 0);
    EXPECT_EQ(kafka.CountPartitions("app.texts.dead-letters"), 0);
    EXPECT_THAT(kafka.group_offsets["app.texts"], IsEmpty());
  }

  void ExpectOldBuildRefused() {
    const Lines before = Read();
    Begin(WithTexts("texts", {"a", "b"}));
    EXPECT_THAT(exits.back(), HasSubstr("this build still has it"));
    EXPECT_EQ(Read(), before);
  }

  const int steps_;
  bool killed_ = false;
};

void KillAtEachStep(void (Trial::*story)()) {
  int steps = 0;
  for (bool killed = true; killed && !::testing::Test::HasFailure(); ++steps) {
    SCOPED_TRACE(fmt::format("killed after {} steps", steps));
    Trial trial(steps);
    (trial.*story)();
    killed = trial.killed();
  }
  EXPECT_GT(steps, 10);
}

TEST(Interrupted, Skip) { KillAtEachStep(&Trial::Skip); }
TEST(Interrupted, Clear) { KillAtEachStep(&Trial::Clear); }
TEST(Interrupted, RenameProcessor) { KillAtEachStep(&Trial::RenameProcessor); }
TEST(Interrupted, RenameTable) { KillAtEachStep(&Trial::RenameTable); }
TEST(Interrupted, DropTable) { KillAtEachStep(&Trial::DropTable); }
TEST(Interrupted, DropProcessor) { KillAtEachStep(&Trial::DropProcessor); }
TEST(Interrupted, Import) { KillAtEachStep(&Trial::Import); }

}  // namespace
}  // namespace piste::test
