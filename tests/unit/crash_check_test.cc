// What TestApp::CheckCrashes finds, and what it must not take for a fault.
#include <piste/testing.h>

#include "unit/assertions.h"
#include "unit/processors.h"

namespace piste::test {
namespace {

using testing::TestApp;
using Numbers = std::vector<int64_t>;

class CrashCheck : public ::testing::Test {
 protected:
  TestApp app;
  Topic<int64_t> in = app.Register<int64_t>("in");
  Topic<int64_t> out = app.Register<int64_t>("out");
};

class Forgetful : public StreamProcessor<int64_t> {
 public:
  explicit Forgetful(Topic<int64_t> output) : output_(std::move(output)) {}

  absl::Status Process(const int64_t& amount, Context& context) override {
    return context.Publish(output_, context.key(), total_ += amount);
  }

 private:
  int64_t total_ = 0;
  Topic<int64_t> output_;
};

TEST_F(CrashCheck, FindsAnUnsavedMember) {
  app.Stream<Forgetful>("forgetful", {in}, out);
  app.Send(in, "x", 1);
  app.Send(in, "x", 2);
  EXPECT_ERROR(app.CheckCrashes(), "record   2 is 3 without crashes, but 2 with them");
}

class NeverRestores : public StreamProcessor<int64_t> {
 public:
  absl::Status Process(const int64_t& amount, Context&) override {
    *saved_.Mutable() = total_ += amount;
    return absl::OkStatus();
  }

 private:
  int64_t total_ = 0;
  Value<int64_t> saved_{this, "total"};
};

TEST_F(CrashCheck, FindsADifferenceInStateAlone) {
  app.Stream<NeverRestores>("p", {in});
  app.Send(in, "x", 1);
  app.Send(in, "x", 2);
  EXPECT_ERROR(app.CheckCrashes(), "of \"total\" in p/0 is 3 without crashes, but 2 with them");
}

// A number whose codec counts its work.
struct Tally {
  static inline int64_t decoded = 0;
  int64_t count = 0;
};

}  // namespace
}  // namespace piste::test

template <>
struct piste::Codec<piste::test::Tally> {
  static std::string Name() { return "tally"; }
  static absl::Status Encode(const test::Tally& tally, std::string* bytes) {
    return Codec<int64_t>::Encode(tally.count, bytes);
  }
  static absl::Status Decode(std::string_view bytes, test::Tally* tally) {
    ++test::Tally::decoded;
    return Codec<int64_t>::Decode(bytes, &tally->count);
  }
};

namespace piste::test {
namespace {

class Tallier : public StreamProcessor<int64_t> {
 public:
  absl::Status Process(const int64_t&, Context& context) override {
    ++tallies_.Mutable(context.key())->count;
    return absl::OkStatus();
  }

 private:
  Table<Tally> tallies_{this, "tallies"};
};

TEST_F(CrashCheck, DoesNotLoadEveryRowAfterEachCrash) {
  app.Stream<Tallier>("p", {in});
  int keys = 0;
  const auto decoded_with = [&](int wanted) {
    while (keys < wanted) app.Send(in, std::to_string(keys++), 1);
    Tally::decoded = 0;
    EXPECT_OK(app.CheckCrashes());
    return Tally::decoded;
  };
  const int64_t before = decoded_with(200);
  EXPECT_LT(decoded_with(400), 3 * before);
}

TEST_F(CrashCheck, PassesSoundProcessors) {
  app.CreateTopic("in", 2);
  const auto middle = app.Register<int64_t>("middle");
  app.Stream<Sums>("sums", {in}, middle);
  app.Stream<Total>("total", {middle}, out, Total::Hooks());
  EXPECT_ERROR(app.CheckCrashes(), "Send some records first");
  for (int i = 0; i < 10; ++i) app.Send(in, std::to_string(i % 4), i);
  EXPECT_OK(app.CheckCrashes());
  EXPECT_THAT(app.Read(out), IsEmpty());
}

// Gives each call to a function, with the number of calls that this instance has had before.
class Counting : public StreamProcessor<int64_t, Due<int64_t>> {
 public:
  using Call = std::function<absl::Status(int64_t calls, Timers<int64_t>&, Context&)>;

  Counting(Topic<int64_t> output, Call call) : output_(std::move(output)), call_(std::move(call)) {}

  absl::Status Process(const int64_t&, Context& context) override {
    return call_(calls_++, timers_, context);
  }
  absl::Status Process(const Due<int64_t>& due, Context& context) override {
    return context.Publish(output_, "all", due.value);
  }

 private:
  Topic<int64_t> output_;
  Call call_;
  int64_t calls_ = 0;
  Timers<int64_t> timers_{this, "timers", kWallClock};
};

class CrashCheckOfTwoRecords : public CrashCheck {
 protected:
  absl::Status Check(const Counting::Call& call) {
    app.Stream<Counting>("p", {in}, out, call).OnFailure(ErrorPolicy::kDeadLetter);
    for (int i = 0; i < 2; ++i) app.Send(in, "x", i);
    return app.CheckCrashes();
  }
};

TEST_F(CrashCheckOfTwoRecords, ComparesDeadLettersAndKeepsThemToItself) {
  int errors = 0;
  app.OnError([&](const Error&) { ++errors; });
  EXPECT_ERROR(Check([](int64_t calls, auto&, Context&) {
                 return calls == 0 ? absl::OkStatus() : absl::InternalError("twice");
               }),
               "test.p.dead-letters");
  EXPECT_EQ(app.metrics().dead_letters, 0U);
  EXPECT_EQ(errors, 0);
}

TEST_F(CrashCheckOfTwoRecords, ComparesTimestamps) {
  EXPECT_ERROR(Check([&](int64_t calls, auto&, Context& context) {
                 return context.Publish(out, "k", 0,
                                        {.timestamp = absl::FromUnixSeconds(1 + calls)});
               }),
               "record   2's timestamp is 1970-01-01T00:00:02");
}

TEST_F(CrashCheckOfTwoRecords, ComparesTheTimesOfTimers) {
  EXPECT_ERROR(Check([&](int64_t calls, auto& timers, Context&) {
                 timers.Set("k", app.now() + absl::Hours(1 + calls), 0);
                 return absl::OkStatus();
               }),
               "is 0 due at 2025-01-01T02:00:00");
}

TEST_F(CrashCheck, ShowsBothRunsOneClock) {
  app.Stream<Counting>("p", {in}, out, [](int64_t, auto& timers, Context& context) {
    timers.Set(context.key(), context.clock() + absl::Hours(1), 0);
    return absl::OkStatus();
  });
  for (const char* key : {"a", "b", "c", "d"}) {
    app.Send(in, key, 0);
    ASSERT_OK(app.Advance(absl::Milliseconds(300)));
  }
  EXPECT_OK(app.CheckCrashes());
}

TEST(CrashCheckOfPartitions, TakesNoOrderAmongThemForADifference) {
  for (const Numbers& order : {Numbers{0, 1, 2}, Numbers{2, 1, 0}, Numbers{2, 0, 1}}) {
    TestApp app;
    app.CreateTopic("in", 3);
    const auto in = app.Register<int64_t>("in");
    app.Stream<Counting>(
        "p", {in}, app.Register<int64_t>("out"), [](int64_t, auto& timers, Context& context) {
          timers.Set("k", context.wall_clock() + absl::Seconds(1), context.partition());
          return absl::OkStatus();
        });
    for (const int64_t partition : order) app.Send(in, "k", 0, {.partition = partition});
    ASSERT_OK(app.Advance(absl::Minutes(1)));
    EXPECT_OK(app.CheckCrashes());
  }
}

}  // namespace
}  // namespace piste::test
