// Timers, windows and TTLs, as a user's test sees them.
#include <fmt/core.h>

#include <piste/testing.h>

#include "unit/assertions.h"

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

}  // namespace
}  // namespace piste::test
