// ConcurrentProcessor, with calls that end in the order that the test chooses.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <random>

#include <piste/testing.h>

#include "unit/scene.h"

namespace piste::test {
namespace {

using ::testing::ElementsAre;

class Concurrent : public Scene {
 protected:
  Actor& StartHolding(const std::string& name, const Settings& settings = {}) {
    const auto hook = [this](int64_t amount, Context& context) {
      called_.push_back(amount);
      if (!padding_.empty()) context.Publish(*out_, padding_, amount).IgnoreError();
      return results_[amount];
    };
    const auto wire = [&](App& app) {
      out_ = app.Register<int64_t>("out");
      app.Stream<SlowCopy>("slow", {app.Register<int64_t>("in")}, *out_, hook);
      if (neighbour_) neighbour_(app);
    };
    Actor& actor = Launch(name, wire, settings);
    calls_ = &actor.process->calls;
    calls_->holds_calls = true;
    actor_ = &actor;
    Run();
    return actor;
  }

  // The nth record has the value n.
  void SendKeys(std::string_view keys, int32_t partition = 0) {
    for (const char key : keys) Send({&key, 1}, sent_++, {"in", partition});
    Run();
  }

  // Ends the call that has that place among those under way.
  void End(size_t place) {
    calls_->Make(place);
    Nudge(*actor_);
    Run();
  }
  void EndAll() {
    while (calls_->waiting() > 0) End(0);
  }
  Lines Committed() {
    Run(seconds(1));
    return Read();
  }

  testing::MemoryPool* calls_ = nullptr;
  Actor* actor_ = nullptr;
  std::vector<int64_t> called_;
  std::map<int64_t, absl::Status> results_;
  std::optional<Topic<int64_t>> out_;
  std::string padding_;  // If set, the key of a second output of each call.
  int64_t sent_ = 0;
  Wire neighbour_;
};

TEST_F(Concurrent, CallsWaitOnlyForTheirOwnKeyAndForRoom) {
  StartHolding("p", {{"concurrency", "3"}});
  SendKeys("aabcd");
  EXPECT_EQ(calls_->waiting(), 3U);
  End(2);
  End(2);
  EXPECT_THAT(called_, ElementsAre(3, 4));
  EXPECT_EQ(calls_->waiting(), 2U);
  EndAll();
  EXPECT_THAT(called_, ElementsAre(3, 4, 0, 2, 1));
  EXPECT_EQ(Committed(), (Lines{"a=0", "a=1", "b=2", "c=3", "d=4"}));
}

TEST_F(Concurrent, NullKeysHaveNoOrderButEmptyOnesDo) {
  StartHolding("p");
  for (const std::string_view key : {kNoKey, kNoKey, std::string_view(""), std::string_view("")})
    Send(key, 1);
  Run();
  EXPECT_EQ(calls_->waiting(), 3U);
}

TEST_F(Concurrent, OnlyTheFinishedPrefixOutlivesACrash) {
  Actor& first = StartHolding("p");
  SendKeys("abc");
  End(2);
  End(0);
  EXPECT_EQ(Committed(), Lines{"a=0"});
  Kill(first);
  StartHolding("q");
  EndAll();
  EXPECT_THAT(called_, ElementsAre(2, 0, 1, 2));
  EXPECT_EQ(Committed(), (Lines{"a=0", "b=1", "c=2"}));
}

TEST_F(Concurrent, AStopMakesTheCallsThatHoldBackFinishedOnes) {
  Actor& actor = StartHolding("p", {{"concurrency", "2"}});
  SendKeys("aabcd");
  End(1);
  Stop(actor);
  EXPECT_FALSE(actor.exited());
  EndAll();
  EXPECT_TRUE(actor.exited());
  EXPECT_THAT(called_, ElementsAre(2, 0, 3, 1));
  EXPECT_EQ(Read(), (Lines{"a=0", "a=1", "b=2", "c=3"}));
}

TEST_F(Concurrent, ARetryHoldsUpItsKeyAlone) {
  results_[0] = absl::UnavailableError("away");
  StartHolding("p");
  SendKeys("aab");
  EndAll();
  EXPECT_THAT(called_, ElementsAre(0, 2));
  EXPECT_THAT(Committed(), IsEmpty());
  results_.clear();
  EndAll();
  EXPECT_THAT(called_, ElementsAre(0, 2, 0, 1));
  EXPECT_EQ(Committed(), (Lines{"a=0", "a=1", "b=2"}));
}

TEST_F(Concurrent, OtherKeysGoOnThoughTheInputIsOpenedAgainDuringARetry) {
  results_[0] = absl::UnavailableError("away");
  Actor& actor = StartHolding("p");
  SendKeys("ab");
  EndAll();
  actor.process->log->InterruptInputs();
  SendKeys("c");
  EndAll();
  EXPECT_THAT(called_, ElementsAre(0, 1, 2));
  results_.clear();
  Run(seconds(1));
  EndAll();
  EXPECT_EQ(Committed(), (Lines{"a=0", "b=1", "c=2"}));
}

TEST_F(Concurrent, ATopicThatIsMadeAgainUnderCallsStopsThePartitionAfterThem) {
  Actor& actor = StartHolding("p");
  SendKeys("ab");
  kafka.DeleteTopic("in");
  actor.process->log->InterruptInputs();
  for (const char* key : {"x", "y", "z"}) Send(key, 9);
  Run();
  EndAll();
  EXPECT_EQ(Committed(), (Lines{"a=0", "b=1"}));
  EXPECT_ERROR(actor.result(), "deleted and made again");
}

TEST_F(Concurrent, AServiceThatIsDownGetsNoNewRecords) {
  for (int64_t amount = 0; amount < 4; ++amount) results_[amount] = absl::UnavailableError("away");
  StartHolding("p", {{"concurrency", "2"}});
  SendKeys("abcd");
  EndAll();
  Run(seconds(1));
  EndAll();
  EXPECT_THAT(called_, ElementsAre(0, 1, 0, 1));
}

TEST_F(Concurrent, AFailureStopsThePartitionJustBeforeItsRecord) {
  results_[2] = absl::InternalError("bad");
  Actor& actor = StartHolding("p", {{"concurrency", "2"}});
  SendKeys("aabbc");
  End(1);
  EndAll();
  EXPECT_THAT(called_, ElementsAre(2, 0, 1));
  EXPECT_EQ(Committed(), (Lines{"a=0", "a=1"}));
  EXPECT_ERROR(actor.result(), "topic in partition 0 offset 2: bad");
}

TEST_F(Concurrent, ADeadLetterLetsItsKeyGoOn) {
  results_[1] = absl::InternalError("bad");
  StartHolding("p", {{"on_error", "dead_letter"}});
  SendKeys("abb");
  End(1);
  EndAll();
  EXPECT_EQ(Committed(), (Lines{"a=0", "b=2"}));
  EXPECT_EQ(Read(actor_->plan.streams[0].dead_letters), Lines{"b=1"});
}

TEST_F(Concurrent, CallsRunOnlySoFarAheadOfOneThatHangs) {
  StartHolding("p", {{"concurrency", "2"}});
  for (int i = 0; i < 100; ++i) Send(kNoKey, i);
  Run();
  while (calls_->waiting() > 1) End(1);
  EXPECT_EQ(called_.size(), 31U);
}

TEST_F(Concurrent, WhatIsInHandFitsTheBuffer) {
  Actor& actor = StartHolding("p", {{"checkpoint.buffer", "64KiB"}});
  for (char key = 'a'; key <= 'z'; ++key) Send(std::string(16 << 10, key), 1);
  Run();
  EXPECT_EQ(calls_->waiting(), 4U);
  EndAll();
  EXPECT_EQ(Committed().size(), 26U);
  EXPECT_EQ(actor.process->counters.held_bytes, 0U);
}

TEST_F(Concurrent, OutputsDoNotPileUpBehindACallThatHangs) {
  padding_.assign(32 << 10, 'x');
  Actor& actor = StartHolding("p", {{"checkpoint.buffer", "64KiB"}});
  SendKeys("a" + std::string(40, 'b'));
  while (calls_->waiting() > 1) End(1);
  EXPECT_LT(actor.process->counters.held_bytes, (2 * 64 + 34) << 10);
  EndAll();
  EXPECT_EQ(Committed().size(), 2 * 41U);
}

TEST_F(Concurrent, AStopThatWaitsForARetryHasNoCallUnderWay) {
  results_[0] = absl::UnavailableError("away");
  Actor& actor = StartHolding("p");
  SendKeys("ab");
  EndAll();
  Stop(actor);
  ASSERT_FALSE(actor.exited());
  ASSERT_EQ(calls_->waiting(), 0U);
  EXPECT_EQ(actor.process->worker.slots().front().task()->calling_since(), engine::Time::max());
}

TEST_F(Concurrent, PartitionsShareTheRoom) {
  kafka.CreateTopic("in", 2);
  StartHolding("p", {{"concurrency", "2"}});
  SendKeys("abcdefgh", 0);
  SendKeys("z", 1);
  EXPECT_EQ(calls_->waiting(), 2U);
  for (int i = 0; i < 5; ++i) End(0);
  EXPECT_THAT(called_, Contains(8));
}

TEST_F(Concurrent, PartitionsShareTheRoomBesideABusyProcessor) {
  kafka.CreateTopic("in", 2);
  kafka.CreateTopic("other", 1);
  neighbour_ = [this](App& app) {
    app.Stream<Copy>("busy", {app.Register<int64_t>("other")}, *out_);
  };
  StartHolding("p", {{"concurrency", "2"}});
  SendKeys("abcdefghijkl", 0);
  SendKeys("z", 1);
  for (int i = 0; i < 6; ++i) {
    Send("k", 0, {"other", 0});
    Run();
    End(0);
  }
  EXPECT_THAT(called_, Contains(12));
}

TEST_F(Concurrent, AnyOrderOfEndsAndCrashesGivesTheSerialOutput) {
  std::mt19937 random(7);
  StartHolding("p0", {{"concurrency", "5"}});
  Lines expected;
  for (int turn = 1; turn < 1000; ++turn) {
    if (random() % 3 == 0) {
      const std::string key(1, static_cast<char>('a' + random() % 6));
      expected.push_back(fmt::format("{}={}", key, sent_));
      SendKeys(key);
    }
    if (calls_->waiting() > 0 && random() % 2 == 0) End(random() % calls_->waiting());
    if (random() % 10 == 0) Run(milliseconds(400));
    if (random() % 40 != 0) continue;
    Kill(*actor_);
    StartHolding(fmt::format("p{}", turn), {{"concurrency", "5"}});
  }
  EndAll();
  EXPECT_EQ(Committed(), expected);
  EXPECT_GT(called_.size(), expected.size());
}

TEST(ConcurrentInTheKit, RunsOnTheCallersThread) {
  testing::TestApp app({"--set", "on_error=skip"});
  const auto in = app.Register<int64_t>("in");
  const auto out = app.Register<int64_t>("out");
  app.Stream<SlowCopy>("slow", {in}, out, [](int64_t amount, Context& /*context*/) {
    return amount == 2 ? throw std::runtime_error("bad") : absl::OkStatus();
  });
  for (const int64_t amount : {1, 2, 3}) app.Send(in, "k", amount);
  ASSERT_OK(app.Drain());
  ASSERT_EQ(app.Read(out).size(), 2U);
  EXPECT_EQ(app.Read(out)[1].value, 3);
  EXPECT_OK(app.CheckCrashes());
}

class WithATable : public ConcurrentProcessor<int64_t> {
 public:
  absl::Status Process(const int64_t& /*amount*/, Context& /*context*/) const override {
    return absl::OkStatus();
  }

 private:
  Table<int64_t> table_{this, "table"};
};

TEST(ConcurrentInTheKit, StateIsRefused) {
  testing::TestApp app;
  app.Stream<WithATable>("p", {app.Register<int64_t>("in")});
  EXPECT_ERROR(app.Drain(), "can have no state");
}

TEST(ConcurrentInTheKit, TheSettingMustNameOne) {
  testing::TestApp app({"--set", "concurrency.copy=4"});
  WithCopy()(app);
  EXPECT_ERROR(app.Drain(), "concurrency.copy names no ConcurrentProcessor");
}

}  // namespace
}  // namespace piste::test
