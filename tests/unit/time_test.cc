// Timers, windows and TTLs, as a user's test sees them.
#include <fmt/core.h>

#include <set>

#include <piste/testing.h>

#include "unit/scene.h"

namespace piste::test {
namespace {

using absl::Minutes;
using absl::Seconds;

// Sums each key's numbers in windows, and publishes "start-end=sum" in seconds from `origin`.
class WindowSums : public StreamProcessor<int64_t, Due<int64_t>> {
 public:
  WindowSums(Topic<std::string> out, absl::Time origin, Hopping shape, WindowOptions options)
      : out_(std::move(out)), origin_(origin), sums_(this, "sums", shape, options) {}
  WindowSums(Topic<std::string> out, absl::Time origin, Sessions shape, WindowOptions options)
      : out_(std::move(out)),
        origin_(origin),
        sums_(
            this, "sums", shape, [](int64_t& earlier, int64_t later) { earlier += later; },
            options) {}

  absl::Status Process(const int64_t& number, Context& context) override {
    sums_.Update(context, [&](int64_t& sum) { sum += number; });
    return absl::OkStatus();
  }
  absl::Status Process(const Due<int64_t>& due, Context& context) override {
    return context.Publish(
        out_, context.key(),
        fmt::format("{}-{}={}{}", absl::ToInt64Seconds(due.start - origin_),
                    absl::ToInt64Seconds(due.end - origin_), due.value, due.late ? " late" : ""));
  }

 private:
  Topic<std::string> out_;
  absl::Time origin_;
  Windows<int64_t> sums_;
};

// A number sets the key's timer so many seconds after the record, and 0 cancels it.
class Reminders : public StreamProcessor<int64_t, Due<std::string>> {
 public:
  Reminders(Topic<std::string> out, Clock clock)
      : out_(std::move(out)), timers_(this, "timers", clock) {}

  absl::Status Process(const int64_t& seconds, Context& context) override {
    if (seconds == 0) {
      timers_.Cancel(context.key());
    } else {
      timers_.Set(context.key(), context.event_time() + Seconds(seconds), std::to_string(seconds));
    }
    return absl::OkStatus();
  }
  absl::Status Process(const Due<std::string>& due, Context& context) override {
    if (context.key() == "doomed") return absl::InternalError("no good");
    return context.Publish(out_, context.key(), due.value);
  }

 private:
  Topic<std::string> out_;
  Timers<std::string> timers_;
};

class Recent : public StreamProcessor<int64_t> {
 public:
  absl::Status Process(const int64_t& number, Context& context) override {
    *sums_.Mutable(context.key()) += number;
    return absl::OkStatus();
  }

 private:
  Table<int64_t> sums_{this, "sums", Ttl{Minutes(1)}};
};

class Time : public ::testing::Test {
 protected:
  template <class Shape>
  void SumIn(Shape shape, WindowOptions options = {}) {
    app.Stream<WindowSums>("sums", {in}, out, origin, shape, options);
  }
  void Send(std::string_view key, int64_t number, int64_t second) {
    app.Send(in, key, number, {.timestamp = origin + Seconds(second)});
  }
  Lines Outputs() {
    Lines lines;
    for (const auto& output : app.Read(out))
      lines.push_back(output.key.value_or("") + " " + output.value.value_or(""));
    return lines;
  }

  testing::TestApp app;
  const absl::Time origin = app.now() - absl::Hours(24);
  Topic<int64_t> in = app.Register<int64_t>("in");
  Topic<std::string> out = app.Register<std::string>("out");
};

TEST_F(Time, ABacklogClosesWindowsByItsOwnTimesAndQuietClosesTheLast) {
  SumIn(Tumbling(Minutes(1)));
  for (const int64_t second : {1, 20, 59, 60, 61, 62, 63}) Send("a", 1, second);
  ASSERT_OK(app.Drain());
  EXPECT_EQ(Outputs(), Lines{"a 0-60=3"});
  ASSERT_OK(app.Advance(Seconds(59) - absl::Milliseconds(1)));
  EXPECT_EQ(Outputs().size(), 1U);
  ASSERT_OK(app.Advance(absl::Milliseconds(1)));
  EXPECT_EQ(Outputs(), (Lines{"a 0-60=3", "a 60-120=4"}));
  EXPECT_OK(app.CheckCrashes());
}

TEST_F(Time, ALateRecordOpensAFurtherWindow) {
  SumIn(Tumbling(Minutes(1)), {.grace = Seconds(10)});
  for (const int64_t second : {1, 65, 65, 65, 2, 70, 70, 70, 3, 4}) Send("a", 1, second);
  ASSERT_OK(app.Advance(Minutes(2)));
  EXPECT_EQ(Outputs(), (Lines{"a 0-60=2", "a 0-60=2 late", "a 60-120=6"}));
  EXPECT_EQ(app.metrics().late_records, 2U);
  EXPECT_OK(app.CheckCrashes());
}

TEST_F(Time, HoppingWindowsOverlap) {
  SumIn(Hopping{Minutes(1), Seconds(30)});
  Send("a", 1, 40);
  Send("a", 10, 70);
  ASSERT_OK(app.Advance(Minutes(5)));
  EXPECT_EQ(Outputs(), (Lines{"a 0-60=1", "a 30-90=11", "a 60-120=10"}));
}

TEST_F(Time, ARecordBridgesTwoSessions) {
  SumIn(Sessions{Seconds(10)}, {.grace = Minutes(1)});
  for (const int64_t second : {0, 16, 40, 8}) Send("a", 1, second);
  ASSERT_OK(app.Advance(Minutes(5)));
  EXPECT_EQ(Outputs(), (Lines{"a 0-26=3", "a 40-50=1"}));
  EXPECT_OK(app.CheckCrashes());
}

TEST_F(Time, TimersAreSetReplacedAndCancelled) {
  app.Stream<Reminders>("reminders", {in}, out, kPartitionClock);
  for (const char* key : {"kept", "sooner", "later", "cancelled"}) Send(key, 20, 0);
  Send("sooner", 10, 0);
  Send("later", 30, 0);
  Send("cancelled", 0, 0);
  ASSERT_OK(app.Drain());
  app.Crash();
  ASSERT_OK(app.Advance(Minutes(1)));
  EXPECT_EQ(Outputs(), (Lines{"sooner 10", "kept 20", "later 30"}));
  EXPECT_OK(app.CheckCrashes());
}

TEST_F(Time, AWallTimerDoesNotWaitForThePartitionsClock) {
  app.Stream<Reminders>("reminders", {in}, out, kWallClock);
  Send("past", 20, 0);
  app.Send(in, "future", 20);
  ASSERT_OK(app.Advance(Seconds(19)));
  EXPECT_EQ(Outputs(), Lines{"past 20"});
  ASSERT_OK(app.Advance(Seconds(1)));
  EXPECT_EQ(Outputs(), (Lines{"past 20", "future 20"}));
}

TEST_F(Time, RowsExpireAfterTheirLastChange) {
  using Rows = std::map<std::string, int64_t>;
  app.Stream<Recent>("recent", {in});
  app.Send(in, "a", 1);
  app.Send(in, "b", 1);
  ASSERT_OK(app.Advance(Seconds(40)));
  app.Send(in, "b", 1);
  ASSERT_OK(app.Advance(Seconds(40)));
  app.Crash();
  EXPECT_EQ(app.Rows<int64_t>("recent", "sums"), (Rows{{"b", 2}}));
  ASSERT_OK(app.Advance(Seconds(20)));
  EXPECT_EQ(app.Rows<int64_t>("recent", "sums"), Rows());
}

TEST_F(Time, AnOlderRecordDoesNotShortenARowsLife) {
  app.Stream<Recent>("recent", {in});
  Send("a", 1, 30);
  Send("a", 1, 0);
  ASSERT_OK(app.Advance(Seconds(89)));
  EXPECT_EQ(app.Rows<int64_t>("recent", "sums").size(), 1U);
  ASSERT_OK(app.Advance(Seconds(1)));
  EXPECT_THAT(app.Rows<int64_t>("recent", "sums"), IsEmpty());
}

// Adds the sums of minutes up to those of hours.
class RollUp : public StreamProcessor<int64_t, Due<int64_t>> {
 public:
  explicit RollUp(Topic<std::string> out) : out_(std::move(out)) {}

  absl::Status Process(const int64_t& number, Context& context) override {
    minutes_.Update(context, [&](int64_t& sum) { sum += number; });
    return absl::OkStatus();
  }
  absl::Status Process(const Due<int64_t>& due, Context& context) override {
    if (due.name == "hours") return context.Publish(out_, context.key(), std::to_string(due.value));
    hours_.Update(context, [&](int64_t& sum) { sum += due.value; });
    return absl::OkStatus();
  }

 private:
  Topic<std::string> out_;
  Windows<int64_t> minutes_{this, "minutes", Tumbling(Minutes(1))};
  Windows<int64_t> hours_{
      this, "hours", Tumbling(absl::Hours(1)), {.grace = Minutes(1), .drop_late = true}};
};

TEST_F(Time, AClosedWindowAddsToTheLongerOneThatItLiesIn) {
  app.Stream<RollUp>("roll-up", {in}, out);
  Send("a", 1, 3500);
  Send("a", 10, 3599);
  for (int minute = 0; minute < 3; ++minute) ASSERT_OK(app.Advance(Minutes(1)));
  EXPECT_EQ(Outputs(), Lines{"a 11"});
}

TEST_F(Time, AClosedWindowIsNotLateForTheLongerOneThoughTheClockHasJumped) {
  app.Stream<RollUp>("roll-up", {in}, out);
  Send("a", 1, 3500);
  Send("a", 10, 3599);
  ASSERT_OK(app.Advance(absl::Hours(3)));
  EXPECT_EQ(Outputs(), Lines{"a 11"});
  EXPECT_EQ(app.metrics().late_records, 0U);
  EXPECT_OK(app.CheckCrashes());
}

TEST_F(Time, WhatClosingWindowsAddLateAfterAJumpSharesOneWindow) {
  struct Graceless : StreamProcessor<int64_t, Due<int64_t>> {
    explicit Graceless(Topic<std::string> out) : out(std::move(out)) {}
    absl::Status Process(const int64_t& number, Context& context) override {
      minutes.Update(context, [&](int64_t& sum) { sum += number; });
      return absl::OkStatus();
    }
    absl::Status Process(const Due<int64_t>& due, Context& context) override {
      if (due.name == "hours")
        return context.Publish(out, context.key(), std::to_string(due.value));
      hours.Update(context, "all", [&](int64_t& sum) { sum += due.value; });
      return absl::OkStatus();
    }
    Topic<std::string> out;
    Windows<int64_t> hours{this, "hours", Tumbling(absl::Hours(1))};
    Windows<int64_t> minutes{this, "minutes", Tumbling(Minutes(1))};
  };
  app.Stream<Graceless>("p", {in}, out);
  for (const char* key : {"a", "b", "c"}) Send(key, 1, 3590);
  ASSERT_OK(app.Advance(absl::Hours(3)));
  EXPECT_EQ(Outputs(), Lines{"all 3"});
}

// Overriding Restore has a failed call undone by a replay.
class Superstitious : public WindowSums {
 public:
  using WindowSums::Process;
  using WindowSums::WindowSums;

  absl::Status Restore(Partition&) override { return absl::OkStatus(); }
  absl::Status Process(const Due<int64_t>& due, Context& context) override {
    return due.value == 13 ? absl::InternalError("unlucky") : WindowSums::Process(due, context);
  }
};

TEST_F(Time, OfAWindowThatIsDueTwiceAtOneTimeOnlyTheFailureIsPassedOver) {
  app.Stream<Superstitious>("sums", {in}, out, origin, Tumbling(Minutes(1)), WindowOptions())
      .OnFailure(ErrorPolicy::kDeadLetter);
  for (int i = 0; i < 3; ++i) Send("a", 1, 100);
  Send("a", 5, 1);
  Send("a", 13, 2);
  ASSERT_OK(app.Drain());
  EXPECT_EQ(Outputs(), Lines{"a 0-60=5 late"});
  EXPECT_EQ(app.DeadLetters("sums").size(), 1U);
}

TEST_F(Time, OfTwoSessionsThatAreDueAtOneTimeOnlyTheFailureIsPassedOver) {
  app.Stream<Superstitious>("sums", {in}, out, origin, Sessions{Seconds(10)},
                            WindowOptions{Seconds(5)})
      .OnFailure(ErrorPolicy::kDeadLetter);
  for (int i = 0; i < 3; ++i) Send("a", 1, 100);
  Send("a", 5, 1);
  Send("a", 13, 50);
  ASSERT_OK(app.Advance(Seconds(6)));
  EXPECT_EQ(Outputs(), Lines{"a 1-11=5 late"});
  EXPECT_EQ(app.DeadLetters("sums").size(), 1U);
}

TEST_F(Time, ARecordIsLateForSessionsOnlyIfItsOwnWouldHaveClosed) {
  SumIn(Sessions{Seconds(10)}, {.drop_late = true});
  Send("a", 1, 0);
  for (int i = 0; i < 3; ++i) Send("b", 1, 12);
  Send("a", 1, 5);
  ASSERT_OK(app.Advance(Minutes(1)));
  EXPECT_EQ(Outputs(), (Lines{"a 0-10=1", "a 5-15=1", "b 12-22=3"}));
}

TEST_F(Time, ATombstoneHasNoEventTimeToMoveTheClockBy) {
  struct Forgetful : StreamProcessor<int64_t, Deleted<int64_t>> {
    absl::Status Process(const int64_t& number, Context& context) override {
      numbers.Put(context.key(), number);
      return absl::OkStatus();
    }
    absl::Status Process(const Deleted<int64_t>&, Context&) override { return absl::OkStatus(); }
    Table<int64_t> numbers{this, "numbers", Ttl{Minutes(1)}};
  };
  app.Stream<Forgetful>("p", {in}).EventTime(in, [this](int64_t) { return origin; });
  app.Send(in, "a", 1);
  for (int i = 0; i < 5; ++i) app.Send(in, "b", Deleted<int64_t>());
  ASSERT_OK(app.Drain());
  EXPECT_EQ(app.Rows<int64_t>("p", "numbers").size(), 1U);
}

TEST_F(Time, ARowThatFlushWritesLivesItsWholeTtl) {
  struct Saver : StreamProcessor<int64_t> {
    absl::Status Process(const int64_t&, Context&) override { return absl::OkStatus(); }
    absl::Status Flush(const Checkpoint&) override {
      saved.Put("flushes", ++flushes);
      return flushes < 100 ? absl::OkStatus() : absl::InternalError("it never ends");
    }
    Table<int64_t> saved{this, "saved", Ttl{Minutes(1)}};
    int64_t flushes = 0;
  };
  app.Stream<Saver>("p", {in});
  for (int i = 0; i < 2; ++i) Send("a", 1, 0);
  ASSERT_OK(app.Advance(Minutes(2)));
  EXPECT_EQ(app.Rows<int64_t>("p", "saved")["flushes"], 2);
}

TEST_F(Time, ExpiredRowsLeaveTheJournal) {
  app.Stream<Recent>("recent", {in});
  app.Send(in, "a", 1);
  ASSERT_OK(app.Advance(Seconds(59)));
  app.Crash();
  EXPECT_EQ(app.Rows<int64_t>("recent", "sums").size(), 1U);
  ASSERT_OK(app.Advance(Seconds(1)));
  app.Crash();
  EXPECT_THAT(app.Rows<int64_t>("recent", "sums"), IsEmpty());
}

class StrayTimestamp : public Time, public ::testing::WithParamInterface<int> {};

TEST_P(StrayTimestamp, HarmsNoOtherKey) {
  SumIn(Tumbling(Minutes(1)));
  for (int place = 0; place < 8; ++place) {
    if (place == GetParam()) Send("stray", 1, 10'000'000'000);
    Send("a", 1, place);
  }
  ASSERT_OK(app.Drain());
  EXPECT_THAT(Outputs(), IsEmpty());
  ASSERT_OK(app.Advance(Minutes(1)));
  EXPECT_EQ(Outputs(), Lines{"a 0-60=8"});
}

INSTANTIATE_TEST_SUITE_P(AtPlace, StrayTimestamp, ::testing::Values(0, 1, 2, 7));

TEST_F(Time, TheClockNeverPassesTheWallClock) {
  SumIn(Tumbling(Minutes(1)));
  const int64_t now = absl::ToInt64Seconds(app.now() - origin);
  Send("a", 1, now);
  for (int i = 0; i < 9; ++i) Send("ahead", 1, now + 3600);
  ASSERT_OK(app.Advance(Seconds(59)));
  EXPECT_THAT(Outputs(), IsEmpty());
  ASSERT_OK(app.Advance(Seconds(1)));
  EXPECT_EQ(Outputs().size(), 1U);
}

TEST_F(Time, LateRecordsCanBeDropped) {
  SumIn(Sessions{Seconds(10)}, {.drop_late = true});
  for (const int64_t second : {100, 100, 100, 1, 95}) Send("a", 1, second);
  ASSERT_OK(app.Advance(Minutes(1)));
  EXPECT_EQ(Outputs(), Lines{"a 95-110=4"});
  EXPECT_EQ(app.metrics().late_records, 1U);
}

TEST_F(Time, ALateRecordOpensALateSession) {
  SumIn(Sessions{Seconds(10)}, {.grace = Seconds(5)});
  for (const int64_t second : {1, 100, 100, 100, 2, 3}) Send("a", 1, second);
  ASSERT_OK(app.Advance(Minutes(1)));
  EXPECT_EQ(Outputs(), (Lines{"a 1-11=1", "a 2-13=2 late", "a 100-110=3"}));
  EXPECT_OK(app.CheckCrashes());
}

TEST_F(Time, EventTimeCanComeFromTheMessage) {
  app.Stream<WindowSums>("sums", {in}, out, origin, Tumbling(Minutes(1)), WindowOptions())
      .EventTime(in, [this](int64_t number) { return origin + Seconds(number); });
  for (const int64_t number : {1, 2, 61}) app.Send(in, "a", number);
  ASSERT_OK(app.Advance(Minutes(2)));
  EXPECT_EQ(Outputs(), (Lines{"a 0-60=3", "a 60-120=61"}));
}

TEST_F(Time, MistakesAreRefusedAtTheStart) {
  SumIn(Hopping{Seconds(1), Seconds(2)});
  EXPECT_ERROR(app.Drain(), "a window's size must be from 1 to 10000 hops");
}

TEST_F(Time, ATimerWhoseHandlerFailsStopsThePartitionAndIsKept) {
  app.Stream<Reminders>("reminders", {in}, out, kPartitionClock);
  Send("first", 5, 0);
  Send("doomed", 10, 0);
  EXPECT_ERROR(app.Advance(Minutes(1)), "a row of \"timers\" that was due at 2024-12-31T00:00:10");
  EXPECT_EQ(Outputs(), Lines{"first 5"});
  EXPECT_EQ(app.Rows<std::string>("reminders", "timers").size(), 1U);
}

TEST_F(Time, ATimerWhoseHandlerFailsCanBeDeadLettered) {
  app.Stream<Reminders>("reminders", {in}, out, kPartitionClock)
      .OnFailure(ErrorPolicy::kDeadLetter);
  Send("doomed", 10, 0);
  Send("next", 20, 0);
  ASSERT_OK(app.Advance(Minutes(1)));
  EXPECT_EQ(Outputs(), Lines{"next 20"});
  const auto letters = app.DeadLetters("reminders");
  ASSERT_EQ(letters.size(), 1U);
  EXPECT_EQ(letters[0].value, "10");
  EXPECT_THAT(letters[0].headers, Contains(Header{"piste.topic", "@timers"}));
  EXPECT_THAT(app.Rows<std::string>("reminders", "timers"), IsEmpty());
}

TEST_F(Time, TimersThatAreSetAndCancelledOftenStillFireOnce) {
  app.Stream<Reminders>("reminders", {in}, out, kPartitionClock);
  for (int i = 0; i < 3000; ++i) Send("a", i % 2 == 0 ? 0 : 1 + i, 0);
  ASSERT_OK(app.Advance(absl::Hours(1)));
  EXPECT_EQ(Outputs(), Lines{"a 3000"});
}

class Quiet : public Scene {
 protected:
  Actor& StartSumming(const Settings& settings = {}) {
    const auto wire = [](App& app) {
      app.Stream<WindowSums>("sums", {app.Register<int64_t>("in")},
                             app.Register<std::string>("out"), absl::UnixEpoch(),
                             Tumbling(Minutes(1)), WindowOptions());
    };
    return Start(fmt::format("P{}", ++processes_), wire, settings);
  }
  void Pass(int count) {
    for (; count > 0; --count) {
      kafka.now_ms += 1000;
      Run(seconds(1));
    }
  }

 private:
  int processes_ = 0;
};

TEST_F(Quiet, IsNotAssumedWhileRecordsCannotBeFetched) {
  kafka.now_ms = 1'000'000;
  Actor& a = StartSumming();
  Send("a", 1, {"in", 0}, 1000);
  Pass(1);
  a.fetches = false;
  Send("a", 1, {"in", 0}, 2000);
  Pass(120);
  a.fetches = true;
  Pass(1);
  EXPECT_THAT(Read(), IsEmpty());
  Pass(60);
  EXPECT_EQ(Read(), Lines{"a=0-60=2"});
}

TEST_F(Quiet, WritesNothingAndStillCountsForTheNextOwner) {
  kafka.now_ms = 1'000'000;
  Actor& a = StartSumming();
  Send("a", 1, {"in", 0}, 1000);
  Pass(3);
  TakeStory();
  Pass(30);
  EXPECT_THAT(TakeStory(), IsEmpty());
  Kill(a);
  Pass(30);
  const Actor& b = StartSumming({{"until_end", "true"}});
  EXPECT_TRUE(b.exited());
  EXPECT_EQ(Read(), Lines{"a=0-60=1"});
}

// Its timer is set by the wall clock, so each replay gives it another time.
class Hasty : public StreamProcessor<int64_t, Due<int64_t>> {
 public:
  explicit Hasty(int64_t* wall_ms) : wall_ms_(wall_ms) {}

  absl::Status Process(const int64_t& /*number*/, Context& context) override {
    timers_.Set(context.key(), context.wall_clock() + absl::Milliseconds(10));
    *wall_ms_ += 20;
    return absl::OkStatus();
  }
  absl::Status Process(const Due<int64_t>& /*due*/, Context& /*context*/) override {
    return absl::InternalError("no good");
  }

 private:
  int64_t* wall_ms_;
  Timers<int64_t> timers_{this, "timers", kWallClock};
};

using FailingTimer = Scene;

TEST_F(FailingTimer, IsFoundAgainThoughAReplayMovesIt) {
  kafka.CreateTopic("in", 1);
  Send("a", 1);
  const Actor& a = Start("A", [&](App& app) {
    app.Stream<Hasty>("hasty", {app.Register<int64_t>("in")}, &kafka.now_ms);
  });
  EXPECT_ERROR(a.result(), "no good");
}

// Each record sets its key's timer to the same time.
class Bells : public StreamProcessor<int64_t, Due<int64_t>> {
 public:
  using Ring = std::function<absl::Status(std::string_view key)>;

  Bells(Topic<int64_t> out, Ring ring) : out_(std::move(out)), ring_(std::move(ring)) {}

  absl::Status Process(const int64_t& number, Context& context) override {
    bells_.Set(context.key(), absl::FromUnixSeconds(1), number);
    return absl::OkStatus();
  }
  absl::Status Process(const Due<int64_t>& due, Context& context) override {
    const absl::Status rung = ring_(context.key());
    return rung.ok() ? context.Publish(out_, context.key(), due.value) : rung;
  }

 private:
  Topic<int64_t> out_;
  Ring ring_;
  Timers<int64_t> bells_{this, "bells", kWallClock};
};

class TimersDueTogether : public Scene {
 protected:
  TimersDueTogether() { kafka.now_ms = 0; }

  Actor& RingAll(const std::string& process, const Bells::Ring& ring,
                 const Settings& settings = {}) {
    const auto wire = [ring](App& app) {
      app.Stream<Bells>("p", {app.Register<int64_t>("in")}, app.Register<int64_t>("out"), ring);
    };
    Actor& actor = Start(process, wire, settings);
    Run(seconds(1));
    kafka.now_ms += 2000;
    Run(seconds(5));
    return actor;
  }
};

TEST_F(TimersDueTogether, ASkipIsOfOneKeyUnlessItNamesNone) {
  for (const char* key : {"a", "b", "c", "d"}) Send(key, 1);
  bool away = true;
  const auto ring = [&](std::string_view key) {
    if (key == "b" && std::exchange(away, false)) return absl::UnavailableError("away");
    return key == "a" || key == "c" ? absl::InternalError("cracked") : absl::OkStatus();
  };
  // Skips are stored, so this must not change.
  const std::string first = "p:@bells#733055258e87:0:1000";
  Actor& stopped = RingAll("A", ring);
  EXPECT_ERROR(stopped.result(), "skip=" + first);
  Stop(stopped);
  Actor& stopped_again = RingAll("B", ring, {{"skip", first}});
  EXPECT_ERROR(stopped_again.result(), "a row of \"bells\" that was due");
  EXPECT_EQ(Read(), Lines{"b=1"});
  Stop(stopped_again);
  EXPECT_OK(RingAll("C", ring, {{"skip", "p:@bells:0:1000"}}).result());
  EXPECT_EQ(Read(), (Lines{"b=1", "d=1"}));
}

TEST_F(TimersDueTogether, EachKeysRetryStartsWithTheShortestWait) {
  constexpr size_t kKeys = 50;
  for (size_t key = 0; key < kKeys; ++key) Send(std::to_string(key), 1);
  std::set<std::string> tried;
  RingAll("A", [&](std::string_view key) {
    return tried.emplace(key).second ? absl::UnavailableError("away") : absl::OkStatus();
  });
  EXPECT_EQ(Read().size(), kKeys);
}

}  // namespace
}  // namespace piste::test
