// Retries, dead letters and skipped records.
#include <fmt/core.h>

#include <random>

#include <piste/testing.h>

#include "unit/scene.h"

namespace piste::test {
namespace {

using testing::TestApp;
using Totals = std::map<std::string, int64_t>;

absl::Status FailIfNegative(int64_t amount, Context& /*context*/) {
  return amount < 0 ? absl::InvalidArgumentError("it is negative") : absl::OkStatus();
}

std::vector<int64_t> Values(TestApp& app, const Topic<int64_t>& topic) {
  std::vector<int64_t> values;
  for (const auto& output : app.Read(topic)) values.push_back(output.value.value_or(0));
  return values;
}

TEST(DeadLetters, KeepTheRecordAndSayWhereAndWhyItFailed) {
  TestApp app({"--set", "on_error=dead_letter"});
  const auto in = app.Register<int64_t>("in");
  const auto out = app.Register<int64_t>("out");
  app.Stream<Sums>("sums", {in}, out, FailIfNegative);
  app.Send(in, "a", 1);
  app.Send(in, "a", -5,
           {.headers = {{"trace", "x"}, {"null", {}}}, .timestamp = absl::FromUnixMillis(7)});
  app.SendRaw("in", kNoKey, "short");
  app.Send(in, "a", 2);
  ASSERT_OK(app.Step(3));
  app.Crash();
  ASSERT_OK(app.Drain());

  EXPECT_EQ(Values(app, out), (std::vector<int64_t>{1, 3}));
  const auto letters = app.DeadLetters("sums");
  ASSERT_EQ(letters.size(), 2U);
  EXPECT_EQ(letters[0].key, "a");
  EXPECT_EQ(letters[0].value, Encoded(-5));
  // These are stored, so they must not change.
  EXPECT_EQ(letters[0].headers, (std::vector<Header>{{"trace", "x"},
                                                     {"null", {}},
                                                     {"piste.format", "1"},
                                                     {"piste.topic", "in"},
                                                     {"piste.partition", "0"},
                                                     {"piste.offset", "1"},
                                                     {"piste.timestamp", "7"},
                                                     {"piste.code", "INVALID_ARGUMENT"},
                                                     {"piste.cause", "it is negative"}}));
  EXPECT_EQ(letters[1].key, std::nullopt);
  EXPECT_EQ(letters[1].value, "short");
  EXPECT_OK(app.CheckCrashes());
}

TEST(DeadLetters, OneThatDoesNotFitStopsThePartition) {
  TestApp app({"--set", "on_error=dead_letter"});
  app.Stream<Copy>("copy", {app.Register<int64_t>("in")}, app.Register<int64_t>("out"));
  app.SendRaw("in", "a", std::string(2'000'000, 'x'));
  EXPECT_ERROR(app.Drain(), "is over the max.message.bytes of test.copy.dead-letters");
}

void WireWithMending(App& app, const std::string& name) {
  const auto out = app.Register<int64_t>("out");
  app.Stream<Copy>("mend", {app.Register<int64_t>(name + ".sums.dead-letters")}, out);
  app.Stream<Sums>("sums", {app.Register<int64_t>("in")}, out, FailIfNegative)
      .OnFailure(ErrorPolicy::kDeadLetter);
}

TEST(DeadLetters, AnotherProcessorReadsAllTheirPartitions) {
  TestApp app;
  app.CreateTopic("in", 2);
  WireWithMending(app, "test");
  app.SendRaw("in", "a", Encoded(-5), {.partition = 1});
  ASSERT_OK(app.Drain());
  ASSERT_EQ(app.ReadRaw("out").size(), 1U);
  EXPECT_EQ(app.ReadRaw("out")[0].value, Encoded(-5));
}

TEST(DeadLetters, AChainOfTheirReadersMayBeWiredInAnyOrder) {
  TestApp app({"--set=on_error=dead_letter"});
  app.CreateTopic("in", 2);
  const auto out = app.Register<int64_t>("out");
  app.Stream<Copy>("c", {app.Register<int64_t>("test.b.dead-letters")}, out);
  app.Stream<Sums>("b", {app.Register<int64_t>("test.a.dead-letters")}, out, FailIfNegative);
  app.Stream<Sums>("a", {app.Register<int64_t>("in")}, out, FailIfNegative);
  app.SendRaw("in", "k", Encoded(-5), {.partition = 1});
  ASSERT_OK(app.Drain());
  EXPECT_EQ(app.ReadRaw("out").size(), 1U);
}

using RegisteredDeadLetters = Scene;

TEST_F(RegisteredDeadLetters, AreCreatedAtTheFirstStartAndAwaitedByUntilEnd) {
  kafka.CreateTopic("in", 1);
  Send("a", -5);
  const Actor& a =
      Start("A", [](App& app) { WireWithMending(app, "app"); }, {{"until_end", "true"}});
  EXPECT_TRUE(a.exited());
  EXPECT_EQ(Read(), Lines{"a=-5"});
}

TEST(OnError, IsChosenForEachProcessorAndSettingsOverrideTheCode) {
  TestApp app({"--set", "on_error.overridden=stop"});
  const auto in = app.Register<int64_t>("in");
  const auto out = app.Register<int64_t>("out");
  app.Stream<Sums>("skips", {in}, out, FailIfNegative).OnFailure(ErrorPolicy::kSkip);
  app.Stream<Sums>("overridden", {in}, out, FailIfNegative).OnFailure(ErrorPolicy::kSkip);
  Lines errors;
  app.OnError([&](const Error& error) {
    errors.push_back(fmt::format("{} {}:{} {} {}", error.processor, error.topic, error.offset,
                                 error.key,
                                 error.outcome == Error::kSkipped ? "skipped" : "stopped"));
    throw std::runtime_error("an observer's own failure changes nothing");
  });
  app.Send(in, "a", -1);
  app.Send(in, "a", 2);
  EXPECT_ERROR(app.Drain(), "overridden/0 stopped");
  EXPECT_EQ(app.Rows<int64_t>("skips", "sums"), (Totals{{"a", 2}}));
  EXPECT_THAT(errors,
              ::testing::UnorderedElementsAre("skips in:0 a skipped", "overridden in:0 a stopped"));
  EXPECT_EQ(app.metrics().skipped_records, 1U);
}

TEST(DeadLetters, CannotBeTheirOwnProcessorsInput) {
  TestApp app({"--set", "on_error=dead_letter"});
  app.Stream<Copy>("copy", {app.Register<int64_t>("test.copy.dead-letters")},
                   app.Register<int64_t>("out"));
  EXPECT_ERROR(app.Drain(), "reads its own dead letters");
}

TEST(OnError, AMistypedProcessorIsRefused) {
  TestApp app({"--set", "on_error.cpy=skip"});
  app.Stream<Copy>("copy", {app.Register<int64_t>("in")}, app.Register<int64_t>("out"));
  EXPECT_ERROR(app.Drain(), "on_error.cpy names no processor");
}

TEST(OnError, PlainMembersAreRebuiltRoundEachFailure) {
  TestApp app({"--set", "on_error=dead_letter"});
  const auto in = app.Register<int64_t>("in");
  const auto out = app.Register<int64_t>("out");
  app.Stream<Total>("total", {in}, out, Total::Hooks());
  for (const int64_t amount : {1, -1, -2, 2, -3, 3}) app.Send(in, "a", amount);
  ASSERT_OK(app.Drain());
  EXPECT_EQ(Values(app, out), (std::vector<int64_t>{1, 3, 6}));
  EXPECT_EQ(app.DeadLetters("total").size(), 3U);
  EXPECT_EQ(app.metrics().dead_letters, 3U);
}

// Each record is a seed for some changes to a table, after which a third of them fail.
class Meddler : public StreamProcessor<int64_t> {
 public:
  template <class Append, class Erase>
  static void Meddle(int64_t seed, const Append& append, const Erase& erase) {
    std::minstd_rand random(seed + 1);
    for (int change = 0; change < 6; ++change) {
      const std::string key = std::to_string(random() % 8);
      if (random() % 3 == 0) {
        erase(key);
      } else {
        append(key, std::to_string(seed));
      }
    }
  }

  explicit Meddler(int* instances) { ++*instances; }

  absl::Status Process(const int64_t& seed, Context& /*context*/) override {
    Meddle(
        seed, [&](const auto& key, const auto& text) { *rows_.Mutable(key) += text; },
        [&](const auto& key) { rows_.Erase(key); });
    if (seed % 3 == 0) throw std::runtime_error("after its changes");
    return absl::OkStatus();
  }

 private:
  Table<std::string> rows_{this, "rows"};
};

TEST(Undo, PutsRowsBackWithoutANewInstance) {
  TestApp app({"--set", "on_error=skip"});
  const auto in = app.Register<int64_t>("in");
  int instances = 0;
  app.Stream<Meddler>("meddler", {in}, &instances);
  std::map<std::string, std::string> model;
  for (int64_t seed = 0; seed < 300; ++seed) {
    app.Send(in, "", seed);
    if (seed % 3 != 0) {
      Meddler::Meddle(
          seed, [&](const auto& key, const auto& text) { model[key] += text; },
          [&](const auto& key) { model.erase(key); });
    }
    if (seed % 7 != 6) continue;
    ASSERT_OK(app.Step(0));
    const int before = instances;
    ASSERT_OK(app.Drain());
    ASSERT_EQ(instances, before);
    if (seed % 2 == 0) app.Crash();
    ASSERT_EQ(app.Rows<std::string>("meddler", "rows"), model);
  }
}

// Counts how often it is encoded.
struct Blob {
  static inline int encodings = 0;
  std::string bytes;
};

}  // namespace
}  // namespace piste::test

template <>
struct piste::Codec<piste::test::Blob> {
  static std::string Name() { return "blob"; }
  static absl::Status Encode(const test::Blob& blob, std::string* bytes) {
    ++test::Blob::encodings;
    return Codec<std::string>::Encode(blob.bytes, bytes);
  }
  static absl::Status Decode(std::string_view bytes, test::Blob* blob) {
    return Codec<std::string>::Decode(bytes, &blob->bytes);
  }
};

namespace piste::test {
namespace {

class Grower : public StreamProcessor<int64_t> {
 public:
  absl::Status Process(const int64_t& bytes, Context& context) override {
    blob_.Mutable()->bytes.append(std::abs(bytes), 'x');
    return FailIfNegative(bytes, context);
  }

 private:
  Value<Blob> blob_{this, "blob"};
};

TEST(Undo, ALargeRowIsNotCopiedForEachRecordAndIsStillPutBack) {
  TestApp app({"--set", "on_error=skip"});
  const auto in = app.Register<int64_t>("in");
  app.Stream<Grower>("grower", {in});
  app.Send(in, "", 100'000);
  for (int i = 0; i < 200; ++i) app.Send(in, "", 1);
  Blob::encodings = 0;
  ASSERT_OK(app.Drain());
  EXPECT_LE(Blob::encodings, 2);
  for (const int64_t bytes : {1, -7, 1}) app.Send(in, "", bytes);
  ASSERT_OK(app.Drain());
  EXPECT_EQ(app.ValueOf<Blob>("grower", "blob").bytes.size(), 100'202U);
}

using Retries = Scene;

TEST_F(Retries, BackOffWhileOtherPartitionsRunOn) {
  kafka.CreateTopic("in", 2);
  bool away = true;
  int attempts = 0;
  Actor& a = Start("A", WithSums([&](int64_t amount, Context&) {
                     if (amount != 10 || !away) return absl::OkStatus();
                     return ++attempts % 2 == 0 ? absl::UnavailableError("away")
                                                : absl::DeadlineExceededError("slow");
                   }),
                   {{"on_error", "dead_letter"}});
  for (const int64_t amount : {1, 10, 100}) Send("x", amount);
  Run(seconds(1));
  Send("y", 2, {"in", 1});
  Run(seconds(9));
  EXPECT_EQ(Read(), (Lines{"x=1", "y=2"}));
  // After 10 ms, 20 ms, and so on.
  EXPECT_EQ(attempts, 10);
  EXPECT_THAT(TakeStory(), Contains(HasSubstr("Trying again")).Times(1));
  away = false;
  Run(seconds(2));
  EXPECT_EQ(Read(), (Lines{"x=1", "y=2", "x=11", "x=111"}));
  EXPECT_THAT(Read("app.sums.dead-letters"), IsEmpty());
  EXPECT_OK(a.result());
}

TEST_F(Retries, DoNotHoldUpAHandover) {
  Actor& a = Start("A", WithSums([](int64_t amount, Context&) {
                     return amount == 10 ? absl::UnavailableError("away") : absl::OkStatus();
                   }));
  for (const int64_t amount : {1, 10}) Send("x", amount);
  Run(seconds(1));
  Stop(a);
  EXPECT_TRUE(a.exited());
  Start("B");
  Run(seconds(1));
  EXPECT_EQ(Read(), (Lines{"x=1", "x=11"}));
}

TEST_F(Retries, CoverRestoreAndFlush) {
  int restores = 0;
  int flushes = 0;
  const auto fail_twice = [](int& calls) {
    return ++calls <= 2 ? absl::UnavailableError("away") : absl::OkStatus();
  };
  Send("x", 1);
  Send("x", 2);
  Actor& a = Start("A", WithTotal({[&](const Partition&) { return fail_twice(restores); },
                                   [&](const Checkpoint&) { return fail_twice(flushes); }}));
  EXPECT_EQ(restores, 1);
  Run(seconds(5));
  EXPECT_EQ(Read(), (Lines{"x=1", "x=3"}));
  EXPECT_EQ(flushes, 3);
  EXPECT_OK(a.result());
}

TEST_F(Retries, WithRestoreRepeatARecordOnlyOnceThoughTheyAreMany) {
  struct Flaky : StreamProcessor<int64_t> {
    explicit Flaky(std::vector<int>* calls) : calls(*calls) {}
    absl::Status Restore(Partition&) override { return absl::OkStatus(); }
    absl::Status Process(const int64_t& number, Context&) override {
      const bool fails = ++calls[number] == 1 && number % 10 == 9;
      return fails ? absl::UnavailableError("away") : absl::OkStatus();
    }
    std::vector<int>& calls;
  };
  std::vector<int> calls(200);
  for (int64_t number = 0; number < std::ssize(calls); ++number) Send("x", number);
  Start("A", [&](App& app) { app.Stream<Flaky>("flaky", {app.Register<int64_t>("in")}, &calls); });
  Run(seconds(10));
  EXPECT_GT(calls.back(), 1);
  // One that has failed is made again, and once more when the next fails.
  EXPECT_LE(std::ranges::max(calls), 3);
}

TEST_F(Retries, BackOffWhileARecordAndFlushFailInTurn) {
  struct CutOff : StreamProcessor<int64_t> {
    explicit CutOff(int* flushes) : flushes(*flushes) {}
    absl::Status Process(const int64_t& number, Context&) override {
      return number == 2 ? absl::UnavailableError("away") : absl::OkStatus();
    }
    absl::Status Flush(const Checkpoint&) override {
      ++flushes;
      return absl::UnavailableError("away");
    }
    int& flushes;
  };
  int flushes = 0;
  for (const int64_t number : {1, 2}) Send("x", number);
  Start("A", [&](App& app) { app.Stream<CutOff>("p", {app.Register<int64_t>("in")}, &flushes); });
  Run(seconds(10));
  EXPECT_GT(flushes, 1);
  EXPECT_LT(flushes, 10);
}

TEST(RetriesInTestApp, WaitForTheClockAndSaySo) {
  TestApp app;
  const auto in = app.Register<int64_t>("in");
  const auto out = app.Register<int64_t>("out");
  int calls = 0;
  app.Stream<Sums>("sums", {in}, out, [&](int64_t, Context&) {
    return ++calls == 1 ? absl::UnavailableError("away") : absl::OkStatus();
  });
  app.Send(in, "a", 1);
  EXPECT_ERROR(app.Drain(), "will try again when the clock has moved");
  ASSERT_OK(app.Advance(absl::Seconds(1)));
  EXPECT_EQ(Values(app, out), std::vector<int64_t>{1});
  EXPECT_EQ(app.metrics().retries, 1U);
}

}  // namespace
}  // namespace piste::test
