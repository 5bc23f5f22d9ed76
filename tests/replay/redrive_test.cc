// Dead letters going back to their processor.
#include <absl/strings/escaping.h>

#include "admin/change.h"
#include "replay/mending_scene.h"
#include "simulator/memory_database.h"

namespace piste::test {
namespace {

using ::testing::ElementsAre;
using ::testing::SizeIs;

const engine::TopicPartition kLetterTopic{"app.p.dead-letters", 0};

class Redriving : public MendingScene {
 protected:
  // 10 and 100 fail, and the fault is then mended.
  void FailTwice(const Wire& wire) {
    bad = {10, 100};
    SendAll({1, 10, 100, 2});
    EXPECT_OK(Serve(wire));
    bad.clear();
  }
};

TEST_F(Redriving, ShowsEachLetterOnceAsItsRecordAndOnlyToItsProcessor) {
  Lines seen;
  bool mended = false;
  const auto note = [&](int64_t, Context& context) {
    if (!mended) return absl::InternalError("not yet");
    std::string headers;
    for (const Header& header : context.headers())
      headers += fmt::format(" {}={}", header.name, header.value.value_or("null"));
    seen.push_back(fmt::format("{}:{} at {} {}{}", context.topic(), context.offset(),
                               absl::ToUnixMillis(context.timestamp()),
                               context.has_key() ? context.key() : "null", headers));
    return absl::OkStatus();
  };
  const Wire wire = [&](App& app) {
    const auto in = app.Register<int64_t>("in");
    app.Stream<Sums>("p", {in}, app.Register<int64_t>("out"), note);
    app.Stream<Copy>("other", {in}, app.Register<int64_t>("copies"));
  };
  kafka.CreateTopic("copies", 1);
  Send("a", 1, {"in", 0}, 7);
  std::string headers;
  // As if it were a dead letter of another processor.
  state::PackHeaders({{"piste.format", "1"}, {"piste.muted", "1"}, {"null", {}}}, headers);
  ASSERT_OK(kafka.Produce("", {"in", 0}, {{}, Encoded(2), headers, -1, 8}).status());
  Hire(wire);
  Run(seconds(2));
  mended = true;

  // The owner is running, and steps aside.
  EXPECT_EQ(Redrive().waiting, 2);
  Run(seconds(2));
  EXPECT_EQ(Redrive().waiting, 0);
  Run(seconds(2));
  EXPECT_THAT(seen,
              ElementsAre("in:0 at 7 a", "in:1 at 8 null piste.format=1 piste.muted=1 null=null"));
  EXPECT_THAT(Read(), ElementsAre("a=1", "null=2"));
  EXPECT_THAT(Read("copies"), SizeIs(2));
}

TEST_F(Redriving, AskedTwiceBeforeTheAppRunsCountsOnceAndBeforeNewRecords) {
  FailTwice(With());
  SendAll({1000});
  Redrive();
  EXPECT_EQ(Redrive().under_way, 2);
  Hire(With(), {{"until_end", "true"}});
  Run(seconds(2));
  EXPECT_THAT(Read(), ElementsAre("a=1", "a=3", "a=13", "a=113", "a=1113"));
  EXPECT_EQ(Redrive().under_way, 0);
}

TEST_F(Redriving, ALetterThatFailsAgainIsANewOneForTheNextRedrive) {
  FailTwice(With());
  bad = {10};
  Redrive();
  EXPECT_OK(Serve(With()));
  const auto letters = kafka.Committed(kLetterTopic);
  ASSERT_THAT(letters, SizeIs(3));
  EXPECT_EQ(letters[2].packed_headers, letters[0].packed_headers);
  bad.clear();
  EXPECT_EQ(Redrive().waiting, 1);
  EXPECT_OK(Serve(With()));
  EXPECT_THAT(Read(), ElementsAre("a=1", "a=3", "a=103", "a=113"));
}

TEST_F(Redriving, FollowsAnOnErrorThatHasChanged) {
  FailTwice(With());
  bad = {10};
  Redrive();
  EXPECT_ERROR(Serve(With(), {}), "--set skip=p:in:0:1");
  EXPECT_OK(Serve(With(), {{"skip", "p:in:0:1"}}));
  EXPECT_THAT(Read(), ElementsAre("a=1", "a=3", "a=103"));
  EXPECT_THAT(Letters(), SizeIs(2));
}

TEST_F(Redriving, GoesOnWithoutLettersThatRetentionHasRemoved) {
  FailTwice(With());
  Redrive();
  kafka.DeleteRecordsBefore(kLetterTopic, 1);
  EXPECT_EQ(Redrive().removed, 1);
  EXPECT_OK(Serve(With()));
  EXPECT_THAT(Told("retention has removed offsets 0 to 0"), SizeIs(1));
  EXPECT_THAT(Read(), ElementsAre("a=1", "a=3", "a=103"));
}

TEST_F(Redriving, ATopicThatIsGoneHoldsNothingUp) {
  FailTwice(With());
  Redrive();
  kafka.DeleteTopic(kLetterTopic.topic);
  SendAll({4});
  EXPECT_OK(Serve(With(), {}));
  EXPECT_THAT(Told("has been deleted or made again"), SizeIs(1));
  EXPECT_THAT(Read(), ElementsAre("a=1", "a=3", "a=7"));
}

TEST_F(Redriving, ATopicThatWasMadeAgainIsReadFromItsStart) {
  FailTwice(With());
  Redrive();
  EXPECT_OK(Serve(With()));
  kafka.DeleteTopic(kLetterTopic.topic);
  bad = {1000};
  SendAll({1000, 1000, 1000, 1000});
  kafka.now_ms = 5;
  EXPECT_OK(Serve(With()));
  bad.clear();
  EXPECT_EQ(Redrive().waiting, 4);
  EXPECT_OK(Serve(With()));
  EXPECT_EQ(Read().back(), "a=4113");
}

TEST_F(Redriving, ClearingTheStateWritesTheLettersOff) {
  FailTwice(With());
  ASSERT_OK(admin::PlanReset(Connect(), {.state = admin::ResetRequest::kClear})->apply());
  EndCommand();
  EXPECT_OK(Serve(With()));
  EXPECT_EQ(Redrive().waiting, 0);
  EXPECT_EQ(Read().back(), "a=113");
}

TEST_F(Redriving, PassesOverWhatIsNoLetter) {
  FailTwice(With());
  Send("stray", 5, kLetterTopic);
  Redrive();
  EXPECT_OK(Serve(With()));
  EXPECT_THAT(Told("is no dead letter"), SizeIs(1));
  EXPECT_EQ(Read().back(), "a=113");
  EXPECT_EQ(Redrive().under_way, 0);
}

TEST_F(Redriving, GivesTimersAndWindowsBackWithTheirSpans) {
  kafka.now_ms = 100'000;
  bad = {1, 2, 3};
  Send("timer", 1, {"in", 0}, 1000);
  Send("w", 2, {"in", 0}, 2000);
  for (int i = 0; i < 3; ++i) Send("next", 7, {"in", 0}, 15'000);
  Send("w", 3, {"in", 0}, 3000);
  EXPECT_OK(Serve(With<Timed>()));
  // Once more with no success, so that the new letters must hold the same.
  EXPECT_EQ(Redrive().waiting, 3);
  EXPECT_OK(Serve(With<Timed>()));
  bad.clear();
  EXPECT_EQ(Redrive().waiting, 3);
  EXPECT_OK(Serve(With<Timed>()));
  EXPECT_THAT(Read(),
              ElementsAre("timers timer 6-6=1", "windows w 0-10=2", "windows w 0-10 late=3"));
  // These are stored, so they must not change.
  std::vector<Header> headers =
      state::UnpackHeaders(kafka.Committed(kLetterTopic)[2].packed_headers);
  headers.resize(3);
  EXPECT_THAT(headers, ElementsAre(Header{"piste.start", "0"}, Header{"piste.end", "10000"},
                                   Header{"piste.late", "1"}));
}

TEST_F(Redriving, PassesOverRowsThatCannotBeGivenBack) {
  SendAll({1});
  EXPECT_OK(Serve(With<Timed>()));
  for (const char* member : {"@windows", "@gone"}) {
    const std::string headers =
        engine::DeadLetterHeaders({"p", {member, 0}, 10'000}, {}, absl::InternalError(""), false);
    ASSERT_OK(kafka.Produce("", kLetterTopic, {"k", Encoded(1), headers}).status());
  }
  Redrive();
  EXPECT_OK(Serve(With<Timed>()));
  EXPECT_THAT(Told("Passing over it"),
              ElementsAre(HasSubstr("which window it is"), HasSubstr("no longer has")));
  EXPECT_THAT(Read(), IsEmpty());
}

TEST_F(Redriving, LeavesThePartitionsClockAlone) {
  kafka.now_ms = 100'000;
  bad = {1};
  for (int i = 0; i < 3; ++i) Send("w", 2, {"in", 0}, 1000);
  for (int i = 0; i < 5; ++i) Send("picky", 1, {"in", 0}, 50'000);
  EXPECT_OK(Serve(With<Timed>()));
  bad.clear();
  Redrive();
  EXPECT_OK(Serve(With<Timed>()));
  EXPECT_EQ(Position().rows(), 2U);
  EXPECT_THAT(Read(), IsEmpty());
}

TEST_F(Redriving, AConcurrentProcessorTakesManyAtOnceAndCommitsThemInOrder) {
  bad = {1, 2};
  Send("a", 1);
  Send("b", 2);
  EXPECT_OK(Serve(With<SlowCopy>()));
  bad.clear();
  Send("a", 3);
  Redrive();
  Actor& actor = Hire(With<SlowCopy>());
  actor.process->calls.holds_calls = true;
  Run(seconds(2));
  ASSERT_EQ(actor.process->calls.waiting(), 2U);
  actor.process->calls.Make(1);
  Run(seconds(2));
  EXPECT_THAT(Read(), IsEmpty());
  Kill(actor);
  EXPECT_OK(Serve(With<SlowCopy>()));
  EXPECT_THAT(Read(), ElementsAre("a=1", "b=2", "a=3"));
}

class RedrivingADatabase : public Redriving {
 protected:
  RedrivingADatabase() {
    database.on_step = [this](const std::string& step) {
      return failing.contains(step) ? absl::InternalError("no") : absl::OkStatus();
    };
  }

  int64_t Sum() { return database.shards[0].sums["a"]; }

  simulator::MemoryDatabase database;
  std::set<std::string> failing{"Process 1", "Process 2"};
  const Wire wire = [this](App& app) {
    app.Stream<simulator::DatabaseSums>("p", {app.Register<int64_t>("in")},
                                        app.Register<int64_t>("out"), &database);
  };
};

TEST_F(RedrivingADatabase, AnyBackupCatchesUpWithTheLettersInTheirPlaces) {
  std::vector<decltype(database.shards)> backups{database.shards};
  FailTwice(wire);
  backups.push_back(database.shards);
  failing = {"Process 1"};
  Redrive();
  SendAll({1000});
  EXPECT_OK(Serve(wire));
  backups.push_back(database.shards);
  failing.clear();
  Redrive();
  EXPECT_OK(Serve(wire));
  const Lines published = Read();
  EXPECT_THAT(published, ElementsAre("a=1", "a=3", "a=103", "a=1103", "a=1113"));

  kafka.DeleteTopic(kLetterTopic.topic);
  Lines steps;
  database.on_step = [&](const std::string& step) {
    if (step.starts_with("Process")) steps.push_back(step.substr(8));
    return absl::OkStatus();
  };
  for (const auto& backup : backups) {
    database.shards = backup;
    EXPECT_OK(Serve(wire));
    EXPECT_EQ(Sum(), 1113);
  }
  EXPECT_THAT(steps, ElementsAre("0", "3", "2", "4", "1", /**/ "2", "4", "1", /**/ "1"));
  EXPECT_EQ(Read(), published);
}

TEST_F(RedrivingADatabase, ASkipOfLostInputLosesNoLetterAndHoldsForOneCatchUp) {
  FailTwice(wire);
  failing.clear();
  Redrive();
  EXPECT_OK(Serve(wire));
  kafka.DeleteRecordsBefore({"in", 0}, 1);
  database.shards.clear();
  EXPECT_ERROR(Serve(wire), "deleted before they were processed");
  ASSERT_OK(admin::PlanSkip(Connect(), {}).value().apply());
  EndCommand();
  // The catch-up's last Flush is written, and its reply is lost.
  database.on_step = [lost = false](const std::string& step) mutable {
    return step.starts_with("Flushed") && !std::exchange(lost, true)
               ? absl::UnavailableError("lost")
               : absl::OkStatus();
  };
  EXPECT_OK(Serve(wire));
  EXPECT_THAT(Told("lost. Trying again"), ::testing::SizeIs(1));
  EXPECT_EQ(Sum(), 112);

  kafka.DeleteRecordsBefore({"in", 0}, 2);
  database.shards.clear();
  EXPECT_ERROR(Serve(wire), "deleted before they were processed");
}

TEST_F(RedrivingADatabase, TheJournalKeepsALetterUntilTheInputBeforeItIsGone) {
  const auto kept = [&] {
    std::optional<std::string> row;
    for (const auto& record : kafka.Committed({"app.p.journal", 0})) {
      if (record.key->ends_with("r0")) row = record.value;
    }
    return absl::BytesToHexString(row.value_or(""));
  };
  FailTwice(wire);
  failing.clear();
  Redrive();
  EXPECT_OK(Serve(wire));
  // It is stored, so it must not change.
  EXPECT_EQ(kept(), "08041004180120022a01613208000000000000000a");
  SendAll({1, 1});
  EXPECT_OK(Serve(wire));
  kafka.DeleteRecordsBefore({"in", 0}, 5);
  SendAll({1});
  EXPECT_OK(Serve(wire));
  EXPECT_EQ(kept(), "");
}

template <class P>
struct CrashingRedrive : Redriving {
  bool Play(int rounds) {
    FailTwice(With<P>());
    bad = {10};
    Redrive();
    SendAll({1000});
    const bool rested = CrashAfter(rounds, Hire(With<P>()));
    EXPECT_OK(Serve(With<P>()));
    EXPECT_EQ(Read(), (std::same_as<P, Sums> ? Lines{"a=1", "a=3", "a=103", "a=1103"}
                                             : Lines{"a=1", "a=2", "a=100", "a=1000"}));
    EXPECT_THAT(Letters(), ElementsAre("a=10", "a=100", "a=10"));
    return rested;
  }
};

struct CrashingDatabaseRedrive : RedrivingADatabase {
  bool Play(int rounds) {
    FailTwice(wire);
    failing = {"Process 1"};
    Redrive();
    SendAll({1000});
    const bool rested = CrashAfter(rounds, Hire(wire));
    EXPECT_OK(Serve(wire));
    EXPECT_THAT(Read(), ElementsAre("a=1", "a=3", "a=103", "a=1103"));
    EXPECT_EQ(Sum(), 1103);
    return rested;
  }
};

TEST(RedriveCrashes, OfAStreamProcessor) { CrashAtEveryStep<CrashingRedrive<Sums>>(); }
TEST(RedriveCrashes, OfAConcurrentProcessor) { CrashAtEveryStep<CrashingRedrive<SlowCopy>>(); }
TEST(RedriveCrashes, OfADatabaseProcessor) { CrashAtEveryStep<CrashingDatabaseRedrive>(); }

}  // namespace
}  // namespace piste::test
