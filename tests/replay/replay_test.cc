// Rebuilding state from the input, with nothing lost and nothing published twice.
#include <absl/strings/escaping.h>

#include "admin/change.h"
#include "replay/mending_scene.h"
#include "simulator/memory_database.h"

namespace piste::test {
namespace {

using ::testing::ElementsAre;
using ::testing::SizeIs;

// The mended code, with other state: it sums each number twice.
class Doubles : public StreamProcessor<int64_t> {
 public:
  Doubles(Topic<int64_t> output, Sums::Hook hook)
      : output_(std::move(output)), hook_(std::move(hook)) {}

  absl::Status Process(const int64_t& number, Context& context) override {
    double& sum = *sums_.Mutable(context.key()) += 2.0 * static_cast<double>(number);
    context.Publish(output_, context.key(), static_cast<int64_t>(sum)).IgnoreError();
    return hook_(number, context);
  }

 private:
  Table<double> sums_{this, "sums"};
  Topic<int64_t> output_;
  Sums::Hook hook_;
};

admin::Target To(const std::string& text) { return admin::ParseTarget(text).value(); }

class Replaying : public MendingScene {
 protected:
  void RunOldCode(const Settings& settings = kLetters) {
    SendAll({1, 10, 100});
    EXPECT_OK(Serve(With(), settings));
    calls = 0;
  }
  // What one more record makes of the state.
  std::string Probe(const Wire& wire) {
    SendAll({0});
    EXPECT_OK(Serve(wire));
    return Read().back();
  }
  Wire Reading(const std::vector<std::string>& topics) {
    return [=, this](App& app) {
      std::vector<internal::InputFor<Sums>> inputs;
      inputs.reserve(topics.size());
      for (const std::string& topic : topics) inputs.emplace_back(app.Register<int64_t>(topic));
      app.Stream<Sums>("p", inputs, app.Register<int64_t>("out"), Picky());
    };
  }
  absl::Status Reset(const admin::ResetRequest& request) {
    const absl::StatusOr<admin::Change> change = admin::PlanReset(Connect(), request);
    absl::Status result = change.ok() ? change->apply() : change.status();
    EndCommand();
    return result;
  }
};

TEST_F(Replaying, RebuildsRetypedStateMutedAndLeavesNewRecordsToTheApp) {
  RunOldCode();
  SendAll({1000});
  EXPECT_OK(Replay(With<Doubles>()));
  EXPECT_EQ(calls, 3);
  EXPECT_FALSE(Position().has_replay());
  EXPECT_OK(Serve(With<Doubles>()));
  EXPECT_THAT(Read(), ElementsAre("a=1", "a=11", "a=111", "a=2222"));
}

TEST_F(Replaying, ARecordThatWasSkippedForItsOutputIsSkippedAgain) {
  const Wire wire = [](App& app) {
    const Topic<std::string> texts = app.Register<std::string>("texts");
    app.Stream<Sums>("p", {app.Register<int64_t>("in")}, app.Register<int64_t>("out"),
                     [texts](int64_t number, Context& context) {
                       return context.Publish(texts, "k", std::string(number, 'x'));
                     });
  };
  kafka.CreateTopic("texts", 1);
  const Settings skipping{{"on_error", "skip"}};
  SendAll({1, 5'000'000, 10});
  EXPECT_OK(Serve(wire, skipping));
  EXPECT_OK(Replay(wire, {}, skipping));
  EXPECT_EQ(Probe(wire), "a=11");
}

TEST_F(Replaying, RunningOwnersStandAsideUntilItIsOver) {
  Send("gone", 5);
  RunOldCode();
  Actor& owner = Hire(With());
  Run(seconds(1));
  const Wire other_keys = [](App& app) {
    app.Stream<Sums>("p", {app.Register<int64_t>("in")}, app.Register<int64_t>("out"),
                     [](int64_t, Context& context) {
                       return context.key() == "gone" ? absl::InternalError("") : absl::OkStatus();
                     });
  };
  Actor& replayer = *BeginReplay(other_keys, {}, {{"on_error", "skip"}}).value();
  Send("gone", 1);
  replayer.frozen = true;
  Run(seconds(2));
  replayer.frozen = false;
  Run(seconds(2));
  EXPECT_TRUE(replayer.exited());
  EXPECT_EQ(owner.records(), 0U);
  EndCommand();
  Run(seconds(2));
  EXPECT_THAT(Read(), ElementsAre("gone=5", "a=1", "a=11", "a=111", "gone=1"));
}

TEST_F(Replaying, ThatEndsEarlyIsFinishedMutedByTheApp) {
  RunOldCode();
  for (const char* to : {"2", "1970-01-01T00:00:00.003Z"}) {
    calls = 0;
    EXPECT_OK(Replay(With<Doubles>(), {.to = To(to)}));
    EXPECT_EQ(calls, 2);
    EXPECT_EQ(Position().inputs(0).next_offset(), 2);
  }
  EXPECT_EQ(Probe(With<Doubles>()), "a=222");
  EXPECT_THAT(Read(), SizeIs(4));
}

TEST_F(Replaying, BeyondTheMarkPublishesWhatIsNew) {
  RunOldCode();
  SendAll({1000, 10'000});
  EXPECT_OK(Replay(With<Doubles>(), {.to = To("4")}));
  EXPECT_THAT(Read(), ElementsAre("a=1", "a=11", "a=111", "a=2222"));
  EXPECT_OK(Replay(With<Doubles>(), {.to = To("99")}));
  EXPECT_THAT(Read(), ElementsAre("a=1", "a=11", "a=111", "a=2222", "a=22222"));
}

TEST_F(Replaying, PublishesOnlyAsFarAsItIsAsked) {
  RunOldCode();
  EXPECT_OK(Replay(With<Doubles>(), {.to = To("2"), .publish = true}));
  Probe(With<Doubles>());
  EXPECT_THAT(Read(), ElementsAre("a=1", "a=11", "a=111", "a=2", "a=22", "a=222"));
}

TEST_F(Replaying, AProcessorWithNoStateIsCalledOnlyToPublish) {
  bad = {10};
  SendAll({1, 10, 100, 1000});
  EXPECT_OK(Serve(With<SlowCopy>()));
  bad.clear();
  calls = 0;
  EXPECT_ERROR(Replay(With<SlowCopy>()), "add --publish");
  EXPECT_OK(Replay(With<SlowCopy>(), {.to = To("3"), .publish = true}));
  Probe(With<SlowCopy>());
  EXPECT_THAT(Read(), ElementsAre("a=1", "a=100", "a=1000", "a=1", "a=100", "a=0"));
  EXPECT_EQ(calls, 3);
}

TEST_F(Replaying, ShowsConcurrentCallsThePastWallClock) {
  kafka.now_ms = 100'000;
  std::vector<int64_t> walls;
  const Wire wire = [&](App& app) {
    app.Stream<SlowCopy>("p", {app.Register<int64_t>("in")}, app.Register<int64_t>("out"),
                         [&](int64_t, Context& context) {
                           walls.push_back(absl::ToUnixMillis(context.wall_clock()));
                           return absl::OkStatus();
                         });
  };
  SendAll({5, 5});
  EXPECT_OK(Serve(wire));
  walls.clear();
  EXPECT_OK(Replay(wire, {.publish = true}));
  EXPECT_THAT(walls, ElementsAre(1, 2));
}

TEST_F(Replaying, LeavesNoRecordOutForALetterFromAnEarlierTopic) {
  bad = {10};
  RunOldCode();
  kafka.DeleteTopic("in");
  SendAll({5, 5, 5, 5});
  EXPECT_OK(Serve(With(), {{"on_error", "dead_letter"}, {"skip", "p:in:0:3"}}));
  EXPECT_OK(Replay(With(), {.allow_gaps = true}));
  EXPECT_EQ(Probe(With()), "a=20");
}

TEST_F(Replaying, LeavesRecordsToTheirLettersAndTakesInThoseThatWereRedriven) {
  bad = {10};
  RunOldCode();
  bad = {1000};
  Redrive();
  SendAll({1000});
  EXPECT_OK(Serve(With()));
  bad.clear();
  // The redrive is asked for in the midst of the replay, and must wait for its end.
  EXPECT_OK(Replay(With(), {.to = To("1")}));
  EXPECT_EQ(Redrive().waiting, 1);
  Probe(With());
  EXPECT_THAT(Read(), ElementsAre("a=1", "a=101", "a=111", "a=1111", "a=1111"));
}

TEST_F(Replaying, ARecordThatFailsOnlyNowGetsALetterWhoseRedriveIsMuted) {
  RunOldCode();
  bad = {10};
  EXPECT_OK(Replay(With()));
  EXPECT_EQ(Probe(With()), "a=101");
  // It stays muted when it fails again.
  Redrive();
  EXPECT_OK(Serve(With()));
  EXPECT_EQ(state::LastHeader(kafka.Committed({"app.p.dead-letters", 0}).at(1).packed_headers,
                              "piste.muted"),
            "1");
  bad.clear();
  Redrive();
  Probe(With());
  EXPECT_THAT(Read(), ElementsAre("a=1", "a=11", "a=111", "a=101", "a=111"));
}

TEST_F(Replaying, StopsAtAFailureAndKeepsItsMark) {
  RunOldCode();
  bad = {10};
  EXPECT_ERROR(Replay(With(), {}, {}), "--set skip=p:in:0:1");
  bad.clear();
  Probe(With());
  EXPECT_THAT(Read(), ElementsAre("a=1", "a=11", "a=111", "a=111"));
}

TEST_F(Replaying, RefusesInputThatIsGoneAndChangesNothing) {
  RunOldCode();
  kafka.DeleteRecordsBefore({"in", 0}, 2);
  const int64_t end = kafka.Measure({"app.p.journal", 0})->end;
  EXPECT_ERROR(Replay(With()), "has lost 2 of the 3 offsets that were processed (0 to 1)");
  EXPECT_EQ(kafka.Measure({"app.p.journal", 0})->end, end);
  EXPECT_OK(Replay(With(), {.allow_gaps = true}));
  // The state now begins there.
  EXPECT_OK(Replay(With()));
  EXPECT_EQ(Probe(With()), "a=100");
}

TEST_F(Replaying, RefusesACompactedInput) {
  RunOldCode();
  kafka.MakeCompacted("in");
  kafka.Compact({"in", 0}, 3);
  EXPECT_ERROR(Replay(With()), "is compacted");
  EXPECT_OK(Replay(With(), {.allow_gaps = true}));
  EXPECT_EQ(Probe(With()), "a=100");
}

TEST_F(Replaying, RefusesAnInputThatWasMadeAgain) {
  RunOldCode();
  kafka.DeleteTopic("in");
  SendAll({5, 5, 5, 5});
  EXPECT_ERROR(Replay(With(), {.allow_gaps = true}), "deleted and made again");
  EXPECT_OK(Serve(With(), {{"skip", "p:in:0:3"}}));
  EXPECT_ERROR(Replay(With()), "has taken the place of an earlier one");
}

TEST_F(Replaying, MutesNothingOfAnInputThatIsMadeAgainMeanwhile) {
  RunOldCode();
  EXPECT_OK(Replay(With(), {.to = To("1")}));
  kafka.DeleteTopic("in");
  SendAll({5, 5});
  EXPECT_OK(Serve(With(), {{"skip", "p:in:0:1"}}));
  EXPECT_THAT(Read(), ElementsAre("a=1", "a=11", "a=111", "a=6", "a=11"));
}

TEST_F(Replaying, ClearsNothingForABuildThatIsRetired) {
  RunOldCode();
  ASSERT_OK(admin::PlanRename(Connect(), {.table = "sums"}, "totals").value().apply());
  EXPECT_ERROR(Replay(With()), "has been renamed to \"totals\"");
  EXPECT_EQ(Position().rows(), 1U);
}

TEST_F(Replaying, ClearsNothingForABuildThatSeemsToRenameAProcessor) {
  const auto beside = [this](const std::string& name) -> Wire {
    return [=, this](App& app) {
      With()(app);
      WithSums(nullptr, name)(app);
    };
  };
  SendAll({1});
  EXPECT_OK(Serve(beside("old")));
  EXPECT_ERROR(Replay(beside("new")), "is no longer wired");
  EXPECT_EQ(Position().rows(), 1U);
}

TEST_F(Replaying, ClearsNothingOnceToldToStop) {
  RunOldCode();
  for (const int checks : {1, 2}) {
    int asked = 0;
    EXPECT_ERROR(Replay(With(), {.told_to_stop = [&] { return ++asked == checks; }}),
                 "nothing was changed");
    EXPECT_EQ(Position().rows(), 1U);
  }
}

TEST_F(Replaying, FailsIfItLosesAPartition) {
  RunOldCode();
  Actor& replayer = *BeginReplay(With(), {}, {}).value();
  replayer.fetches = false;
  Run(seconds(1));
  zookeeper.Wipe();
  replayer.fetches = true;
  Run(seconds(5));
  EXPECT_ERROR(replayer.result(), "p/0 was lost");
}

TEST_F(Replaying, KeepsALaterCommandWaitingWhileItsSeatsAreFree) {
  RunOldCode();
  Actor& replayer = *BeginReplay(With()).value();
  replayer.frozen = true;
  int waits = 0;
  // Of two that come at once, this name would go first.
  testing::MemoryServers servers(kafka, zookeeper, "A", [&]() -> absl::StatusOr<engine::Time> {
    if (++waits == 100) EndCommand();
    Run(milliseconds(10));
    return now();
  });
  ASSERT_OK(servers.Wait());
  const auto app = admin::Connection::Open(servers, "app").value();
  EXPECT_OK(admin::Loan::Take(*app, {{{"p", 0}}}).status());
  EXPECT_GT(waits, 100);
  EXPECT_LT(waits, 150);
}

TEST_F(Replaying, LeavesAloneWhatALaterReplayHasCleared) {
  RunOldCode();
  Actor& first = *BeginReplay(With(), {.publish = true}).value();
  first.frozen = true;
  Actor& second = *BeginReplay(With(), {.to = To("1")}).value();
  second.frozen = true;
  first.frozen = false;
  Run(seconds(3));
  EXPECT_ERROR(first.result(), "another replay has begun");
  Kill(first);
  second.frozen = false;
  Run(seconds(3));
  EXPECT_OK(second.result());
  EXPECT_EQ(calls, 1);
  EXPECT_THAT(Read(), SizeIs(3));
}

TEST_F(Replaying, RefusesADatabaseProcessorAndAnAppThatHasNotRun) {
  simulator::MemoryDatabase database;
  const Wire wire = [&](App& app) {
    app.Stream<simulator::DatabaseSums>("p", {app.Register<int64_t>("in")},
                                        app.Register<int64_t>("out"), &database);
  };
  EXPECT_ERROR(Replay(wire), "empty the database");
  EXPECT_ERROR(Replay(With()), "nothing to replay");
}

TEST_F(Replaying, BeginsWhereStartLatestBegan) {
  const Settings latest{{"start", "latest"}};
  SendAll({5000, 5000});
  EXPECT_OK(Serve(With(), latest));
  RunOldCode(latest);
  kafka.DeleteRecordsBefore({"in", 0}, 1);
  EXPECT_OK(Replay(With<Doubles>(), {}, latest));
  EXPECT_EQ(Probe(With<Doubles>()), "a=222");
}

TEST_F(Replaying, HoldsEachInputAtItsMarkAndPublishesForANewOne) {
  Send("a", 1, {"in", 0}, 10);
  Send("a", 10, {"second", 0}, 50);
  EXPECT_OK(Serve(Reading({"in", "second"})));
  // Both are older than a record that is to be replayed.
  Send("a", 100, {"in", 0}, 20);
  Send("a", 1000, {"new", 0}, 5);
  EXPECT_OK(Replay(Reading({"in", "second", "new"}), {.to = To("0")}));
  EXPECT_OK(Serve(Reading({"in", "second", "new"})));
  EXPECT_THAT(Read(), ElementsAre("a=1", "a=11", "a=1011", "a=1111"));
}

// A process that still has the input would read it from its start, and publish.
TEST_F(Replaying, RefusesToForgetAnInput) {
  Send("a", 1, {"in", 0}, 10);
  Send("a", 10, {"second", 0}, 50);
  EXPECT_OK(Serve(Reading({"in", "second"})));
  EXPECT_ERROR(Replay(With()), "piste drop app --processor p --input second");
  EXPECT_OK(Serve(Reading({"in", "second"})));
  EXPECT_THAT(Read(), ElementsAre("a=1", "a=11"));
}

TEST_F(Replaying, ThatIsUnfinishedRefusesAResetThatKeepsTheState) {
  RunOldCode();
  EXPECT_OK(Replay(With(), {.to = To("1")}));
  EXPECT_ERROR(Reset({.to = To("1"), .state = admin::ResetRequest::kKeep}), "is being replayed");
  Probe(With());
  EXPECT_THAT(Read(), ElementsAre("a=1", "a=11", "a=111", "a=111"));
}

TEST_F(Replaying, ThatAResetEndsLeavesTheOtherInputsAtTheirMarks) {
  Send("a", 1, {"in", 0}, 10);
  Send("a", 10, {"second", 0}, 50);
  EXPECT_OK(Serve(Reading({"in", "second"})));
  EXPECT_OK(Replay(Reading({"in", "second"}), {.to = To("0")}));
  EXPECT_OK(Reset({.topic = "in", .to = To("end"), .state = admin::ResetRequest::kClear}));
  Probe(Reading({"in", "second"}));
  EXPECT_THAT(Read(), ElementsAre("a=1", "a=11", "a=0"));
}

TEST_F(Replaying, BeginsWhereAResetHasGoneBackTo) {
  SendAll({5000});
  EXPECT_OK(Serve(With(), {{"start", "latest"}}));
  EXPECT_OK(Reset({.to = To("start"), .state = admin::ResetRequest::kKeep}));
  RunOldCode();
  EXPECT_OK(Replay(With()));
  EXPECT_EQ(Probe(With()), "a=5111");
}

TEST_F(Replaying, ChainedProcessorsCountEachRecordOnce) {
  kafka.CreateTopic("between", 1);
  const Wire chain = [](App& app) {
    const auto between = app.Register<int64_t>("between");
    app.Stream<Sums>("p", {app.Register<int64_t>("in")}, between);
    app.Stream<Sums>("q", {between}, app.Register<int64_t>("out"));
  };
  SendAll({1, 10});
  EXPECT_OK(Serve(chain));
  EXPECT_OK(Replay(chain));
  Probe(chain);
  EXPECT_THAT(Read(), ElementsAre("a=1", "a=12", "a=23"));
}

class ReplayingTime : public Replaying {
 protected:
  // It is processed as it comes.
  void SendAt(int64_t second, std::string_view key, int64_t number) {
    kafka.now_ms = second * 1000;
    Send(key, number, {"in", 0}, kafka.now_ms);
    Run(seconds(1));
  }
  void IdleUntil(int64_t second) {
    kafka.now_ms = second * 1000;
    Run(seconds(10));
  }
  // One row of each kind has fired while the input was idle, and one waits.
  void LiveAWhile() {
    Actor& actor = Hire(With<Timed>());
    SendAt(1, "w", 1);
    SendAt(2, "timer", 2);
    SendAt(3, "alarm", 3);
    IdleUntil(12);
    SendAt(14, "w", 4);
    SendAt(18, "timer", 5);
    SendAt(19, "alarm", 6);
    IdleUntil(22);
    Stop(actor);
    Kill(actor);
    EXPECT_THAT(Read(), SizeIs(3));
    kafka.now_ms = 500'000;
  }
  void ExpectEachFiredOnce() {
    EXPECT_OK(Serve(With<Timed>()));
    EXPECT_THAT(Read(), ::testing::UnorderedElementsAre(
                            "windows w 0-10=1", "timers timer 7-7=2", "alarms alarm 8-8=3",
                            "windows w 10-20=4", "timers timer 23-23=5", "alarms alarm 24-24=6"));
  }
};

TEST_F(ReplayingTime, MutesWhatHadFiredAndLeavesTheRestToFire) {
  LiveAWhile();
  EXPECT_OK(Replay(With<Timed>()));
  EXPECT_THAT(Read(), SizeIs(3));
  EXPECT_EQ(Position().rows(), 3U);
  ExpectEachFiredOnce();
}

TEST_F(ReplayingTime, TheMarkMayLieAmongWindowsThatCloseTogether) {
  kafka.now_ms = 100'000;
  for (const int64_t number : {1, 2, 3}) Send(fmt::format("k{}", number), number, {"in", 0}, 1000);
  for (int i = 0; i < 3; ++i) Send("next", 7, {"in", 0}, 15'000);
  bad = {2};
  EXPECT_ERROR(Serve(With<Timed>(), {}), "it is bad");
  bad.clear();
  EXPECT_OK(Replay(With<Timed>()));
  EXPECT_THAT(Read(), SizeIs(1));
  EXPECT_OK(Serve(With<Timed>()));
  EXPECT_THAT(Read(), ElementsAre("windows k1 0-10=1", "windows k2 0-10=2", "windows k3 0-10=3"));
}

// Its redrive would open the window again, which would then be published again.
TEST_F(ReplayingTime, ARecordThatFailsOnlyNowGetsNoLetter) {
  kafka.now_ms = 100'000;
  Send("picky", 2, {"in", 0}, 1000);
  for (int i = 0; i < 3; ++i) Send("next", 7, {"in", 0}, 15'000);
  EXPECT_OK(Serve(With<Timed>()));
  bad = {2};
  EXPECT_ERROR(Replay(With<Timed>()), "gets no dead letter");
  bad.clear();
  Redrive();
  EXPECT_OK(Serve(With<Timed>()));
  EXPECT_THAT(Read(), ElementsAre("windows picky 0-10=2"));
}

// The timer would get another time, so its letter could not name it, and both would count.
TEST_F(ReplayingTime, IsRefusedWhileATimersLetterWaits) {
  bad = {3};
  Actor& actor = Hire(With<Timed>());
  kafka.now_ms = 3020;
  Send("alarm", 3, {"in", 0}, 3000);
  Run(seconds(1));
  IdleUntil(12);
  Stop(actor);
  Kill(actor);
  bad.clear();
  EXPECT_ERROR(Replay(With<Timed>()), "piste redrive app");
  Redrive();
  EXPECT_ERROR(Replay(With<Timed>()), "let the app process them");
  EXPECT_OK(Serve(With<Timed>()));
  EXPECT_OK(Replay(With<Timed>()));
  EXPECT_THAT(Read(), ElementsAre("alarms alarm 8-8=3"));
}

// It is stored, so it must not change.
TEST_F(ReplayingTime, ThePositionRecordHoldsTheMarkAndTheRedrive) {
  kafka.now_ms = 100'000;
  bad = {1};
  Send("picky", 1, {"in", 0}, 1000);
  EXPECT_OK(Serve(With<Timed>()));
  Redrive();
  bad = {2};
  Send("k", 2, {"in", 0}, 1000);
  for (int i = 0; i < 3; ++i) Send("next", 7, {"in", 0}, 15'000);
  EXPECT_ERROR(Serve(With<Timed>(), {}), "it is bad");
  ASSERT_OK(BeginReplay(With<Timed>()).status());
  EXPECT_EQ(absl::BytesToHexString(*kafka.Committed({"app.p.journal", 0}).back().value),
            "0801120450312d3322040a02696e280142250a210a126170702e702e646561642d6c6574746572731001"
            "1a091111b733e7aff52e9e10014a4f0a130a02696e10041a0b080311d1f701ac77f50b02123008987510"
            "a08d061a06e807987598752a1f08904e120777696e646f77731a116b0000000000000000000000000000"
            "4e201802220443342d34");
}

template <bool kRunAgain>
struct CrashingReplay : Replaying {
  bool Play(int rounds) {
    bad = {10};
    RunOldCode();
    bad = {100};
    SendAll({1000});
    const bool rested = CrashAfter(rounds, *BeginReplay(With<Doubles>()).value());
    EndCommand();
    if (kRunAgain) {
      EXPECT_OK(Replay(With<Doubles>()));
    }
    EXPECT_OK(Serve(With<Doubles>()));
    bad.clear();
    EXPECT_EQ(Redrive().waiting, 2);
    Probe(With<Doubles>());
    EXPECT_THAT(Read(), ElementsAre("a=1", "a=101", "a=2002", "a=2022", "a=2222"));
    return rested;
  }
};

// The first replay dies, a redrive is asked for, and the app dies in that or in the replay's rest.
struct CrashingReplayAndRedrive : Replaying {
  bool Play(int rounds) {
    bad = {10};
    RunOldCode();
    bad = {100};
    CrashAfter(rounds, *BeginReplay(With()).value());
    Redrive();
    bad.clear();
    const bool rested = CrashAfter(rounds, Hire(With()));
    EXPECT_OK(Replay(With<Doubles>()));
    Redrive();
    EXPECT_OK(Serve(With<Doubles>()));
    EXPECT_EQ(Probe(With<Doubles>()), "a=222");
    // The two of the old code, one for 10, and the probe's.
    EXPECT_THAT(Read(), SizeIs(4));
    return rested;
  }
};

struct CrashingTimedReplay : ReplayingTime {
  bool Play(int rounds) {
    LiveAWhile();
    const bool rested = CrashAfter(rounds, *BeginReplay(With<Timed>()).value());
    EndCommand();
    ExpectEachFiredOnce();
    return rested;
  }
};

// The command dies while it waits for its nth answer.
struct CrashingRewind : Replaying {
  bool Play(int rounds) {
    RunOldCode();
    rewind_dies_after = rounds;
    const absl::Status first = Replay(With<Doubles>());
    // It either runs on whole state, or refuses.
    SendAll({0});
    const bool cleared = Position().states().empty() || first.ok();
    const absl::Status served = Serve(cleared ? With<Doubles>() : With());
    if (!served.ok()) {
      EXPECT_ERROR(served, "replay");
    }
    EXPECT_OK(Replay(With<Doubles>()));
    EXPECT_EQ(Probe(With<Doubles>()), "a=222");
    EXPECT_THAT(Read(),
                ElementsAre("a=1", "a=11", "a=111", ::testing::AnyOf("a=111", "a=222"), "a=222"));
    return first.ok();
  }
};

TEST(ReplayCrashes, AreFinishedByTheApp) { CrashAtEveryStep<CrashingReplay<false>>(); }
TEST(ReplayCrashes, AreFinishedByAnotherReplay) { CrashAtEveryStep<CrashingReplay<true>>(); }
TEST(ReplayCrashes, BetweenRedrives) { CrashAtEveryStep<CrashingReplayAndRedrive>(); }
TEST(ReplayCrashes, FireEachRowOnce) { CrashAtEveryStep<CrashingTimedReplay>(); }
TEST(ReplayCrashes, WhileTheStateIsCleared) { CrashAtEveryStep<CrashingRewind>(); }

}  // namespace
}  // namespace piste::test
