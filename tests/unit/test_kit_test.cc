// The test kit, and through it the interface that a processor sees.
#include <piste/testing.h>

#include <map>
#include <stdexcept>

#include "unit/assertions.h"
#include "unit/processors.h"

namespace piste::test {
namespace {

using testing::TestApp;
using Numbers = std::vector<int64_t>;
using Rows = std::map<std::string, int64_t>;

class TestKit : public ::testing::Test {
 protected:
  void AddSums(const Sums::Hook& hook = nullptr) { app.Stream<Sums>("sums", {in}, out, hook); }
  Rows SumsNow() { return app.Rows<int64_t>("sums", "sums"); }
  Numbers Outputs() {
    Numbers numbers;
    for (const auto& output : app.Read(out)) numbers.push_back(output.value.value_or(-1));
    return numbers;
  }

  TestApp app;
  Topic<int64_t> in = app.Register<int64_t>("in");
  Topic<int64_t> out = app.Register<int64_t>("out");
};

TEST_F(TestKit, AdvanceLetsALaterProcessorSeeTheRecordsFirst) {
  const auto middle = app.Register<int64_t>("middle");
  const absl::Time sent = app.now();
  std::optional<absl::Time> seen;
  app.Stream<Copy>("copy", {in}, middle);
  app.Stream<Sums>("sums", {middle}, out, [&](int64_t, Context& context) {
    seen = context.wall_clock();
    return absl::OkStatus();
  });
  app.Send(in, "x", 1);
  ASSERT_OK(app.Advance(absl::Hours(1)));
  EXPECT_EQ(seen, sent);
}

TEST_F(TestKit, AStreamThatComesAfterTheFirstRunIsRefused) {
  AddSums();
  ASSERT_OK(app.Drain());
  app.Stream<Copy>("copy", {in}, out);
  EXPECT_ERROR(app.Drain(), "a Stream was added after");
}

TEST_F(TestKit, AMistakeAfterTheFirstRunIsTold) {
  AddSums();
  ASSERT_OK(app.Drain());
  app.Register<std::string>("out");
  EXPECT_ERROR(app.Drain(), "the topic out is registered both as");
}

TEST_F(TestKit, DrainProcessesAndCommits) {
  AddSums();
  app.Send(in, "x", 1);
  app.SendRaw("in", "x", std::string("\0\0\0\0\0\0\0\2", 8));
  EXPECT_THAT(Outputs(), IsEmpty());
  ASSERT_OK(app.Drain());
  EXPECT_EQ(Outputs(), (Numbers{1, 3}));
  app.Crash();
  EXPECT_EQ(SumsNow(), (Rows{{"x", 3}}));
}

TEST_F(TestKit, DrainFollowsAChain) {
  const auto middle = app.Register<int64_t>("middle");
  app.Stream<Total>("total", {middle}, out, Total::Hooks());
  app.Stream<Sums>("sums", {in}, middle);
  app.Send(in, "x", 1);
  app.Send(in, "x", 2);
  ASSERT_OK(app.Drain());
  EXPECT_EQ(Outputs(), (Numbers{1, 4}));
  EXPECT_EQ(app.ValueOf<int64_t>("total", "total"), 4);
}

TEST_F(TestKit, ACrashLosesWhatStepHasNotCommitted) {
  AddSums();
  for (const int64_t amount : {1, 2, 4}) app.Send(in, "x", amount);
  ASSERT_OK(app.Step(2));
  EXPECT_EQ(SumsNow(), (Rows{{"x", 3}}));
  EXPECT_THAT(Outputs(), IsEmpty());
  app.Crash();
  EXPECT_THAT(SumsNow(), IsEmpty());
  ASSERT_OK(app.Drain());
  EXPECT_EQ(Outputs(), (Numbers{1, 3, 7}));
}

TEST_F(TestKit, StepReportsTheRecordThatFails) {
  app.Stream<Total>("total", {in}, out, Total::Hooks());
  for (const int64_t amount : {1, 2, -4}) app.Send(in, "x", amount);
  ASSERT_OK(app.Step(2));
  EXPECT_ERROR(app.Step(), "offset 2: it is negative");
}

TEST_F(TestKit, AdvanceCommitsWhatFallsDue) {
  app.Stream<Total>("total", {in}, out, Total::Hooks());
  const absl::Time start = app.now();
  app.Send(in, "x", 1);
  ASSERT_OK(app.Advance(absl::Milliseconds(999)));
  EXPECT_THAT(Outputs(), IsEmpty());
  ASSERT_OK(app.Advance(absl::Milliseconds(1)));
  EXPECT_EQ(Outputs(), Numbers{1});
  EXPECT_EQ(app.now() - start, absl::Seconds(1));

  app.Send(in, "x", 2);
  ASSERT_OK(app.Advance(absl::Hours(48)));
  EXPECT_EQ(Outputs(), (Numbers{1, 3}));
}

TEST_F(TestKit, TombstonesAndOddKeysArriveAsWhatTheyAre) {
  AddSums();
  const std::string binary("\0\xff", 2);
  app.Send(in, binary, 1);
  app.Send(in, kNoKey, 2);
  app.Send(in, "", 4);
  app.Send(in, binary, Deleted<int64_t>());
  ASSERT_OK(app.Drain());
  const auto outputs = app.Read(out);
  ASSERT_EQ(outputs.size(), 4U);
  EXPECT_EQ(outputs[0].key, binary);
  EXPECT_EQ(outputs[1].key, std::nullopt);
  EXPECT_EQ(outputs[2].key, "");
  EXPECT_EQ(outputs[3].value, std::nullopt);
  EXPECT_EQ(SumsNow(), (Rows{{"", 6}}));
}

TEST_F(TestKit, EmptyBracesAreADefaultValueAndNoTombstone) {
  AddSums([this](int64_t, Context& context) { return context.Publish(out, "x", {}); });
  app.Send(in, "x", {});
  const auto texts = app.Register<std::string>("texts");
  app.Stream<Sums>("texts", {in}, out,
                   [texts](int64_t, Context& context) { return context.Publish(texts, "x", {}); });
  ASSERT_OK(app.Drain());
  EXPECT_EQ(Outputs(), (Numbers{0, 0, 0}));
  EXPECT_EQ(app.Read(texts).at(0).value, "");
}

TEST_F(TestKit, TheContextDescribesTheRecordAndPublishTakesOptions) {
  app.CreateTopic("in", 3);
  const auto echoes = app.Register<std::string>("echoes");
  AddSums([echoes](int64_t, Context& context) {
    const std::string place = std::string(context.topic()) + std::to_string(context.partition()) +
                              "@" + std::to_string(context.offset());
    return context.Publish(echoes, context.key(), place, {context.headers(), context.timestamp()});
  });
  const std::vector<Header> headers{{"a", "1"}, {"a", ""}, {"b", std::nullopt}};
  const absl::Time time = absl::FromUnixMillis(12345);
  app.Send(in, "x", 1, {.partition = 2, .headers = headers, .timestamp = time});
  app.Send(in, "x", 1, {.partition = 2});
  ASSERT_OK(app.Drain());
  const auto outputs = app.Read(echoes);
  ASSERT_EQ(outputs.size(), 2U);
  EXPECT_EQ(outputs[0].value, "in2@0");
  EXPECT_EQ(outputs[0].headers, headers);
  EXPECT_EQ(outputs[0].timestamp, time);
  EXPECT_EQ(outputs[1].value, "in2@1");
  EXPECT_THAT(outputs[1].headers, IsEmpty());
  EXPECT_EQ(outputs[1].timestamp, app.now());
}

TEST_F(TestKit, EachPartitionHasItsOwnState) {
  app.CreateTopic("in", 2);
  AddSums();
  app.Send(in, "x", 1, {.partition = 0});
  app.Send(in, "x", 2, {.partition = 1});
  ASSERT_OK(app.Drain());
  EXPECT_EQ(app.Rows<int64_t>("sums", "sums", 1), (Rows{{"x", 2}}));
  EXPECT_THROW(SumsNow(), std::invalid_argument);
}

int32_t OutputPartition(const std::vector<std::string>& flags, const std::string& key) {
  TestApp app(flags);
  app.CreateTopic("out", 1000);
  const auto in = app.Register<int64_t>("in");
  const auto out = app.Register<int64_t>("out");
  app.Stream<Copy>("copy", {in}, out);
  app.Send(in, key, 1);
  EXPECT_OK(app.Drain());
  return app.Read(out).at(0).partition;
}

TEST(Partitioner, IsJavasMurmur2UnlessSet) {
  // The hashes of "foobar" are -790332482, 0xbf9cf968 and 0x9ef61f95.
  EXPECT_EQ(OutputPartition({}, "foobar"), 166);
  EXPECT_EQ(OutputPartition({"--set", "partitioner=fnv1a"}, "foobar"), 576);
  EXPECT_EQ(OutputPartition({"--set", "partitioner=crc32"}, "foobar"), 69);
}

TEST_F(TestKit, MistakesInTheTestThrow) {
  AddSums();
  EXPECT_THROW(app.SendRaw("unregistered", "x", "1"), std::invalid_argument);
  EXPECT_THROW(app.ReadRaw("unregistered"), std::invalid_argument);
  EXPECT_THROW(app.Send(in, "x", 1, {.partition = 1}), std::invalid_argument);
  EXPECT_THROW(app.CreateTopic("in", 2), std::invalid_argument);
  EXPECT_THROW(app.Rows<int64_t>("sums", "misspelt"), std::invalid_argument);
  EXPECT_THROW(app.Rows<int64_t>("misspelt", "sums"), std::invalid_argument);
  EXPECT_THROW(app.Rows<std::string>("sums", "sums"), std::invalid_argument);
}

void WireAsMainDoes(App& app) {
  app.Stream<Sums>("sums", {app.Register<int64_t>(app.Setting("input", "in"))},
                   app.Register<int64_t>("out"));
}

TEST(Wiring, IsSharedWithMain) {
  TestApp app({"--set", "app.input=elsewhere"});
  WireAsMainDoes(app);
  app.Send(app.Register<int64_t>("elsewhere"), "x", 1);
  ASSERT_OK(app.Drain());
  EXPECT_EQ(app.ReadRaw("out").size(), 1U);
}

TEST_F(TestKit, AdvanceAddsUpPartsOfAMillisecondAndHasALimit) {
  AddSums();
  const absl::Time start = app.now();
  for (int i = 0; i < 4; ++i) ASSERT_OK(app.Advance(absl::Microseconds(500)));
  EXPECT_EQ(app.now() - start, absl::Milliseconds(2));
  EXPECT_ERROR(app.Advance(absl::InfiniteDuration()), "at most 200 years");
}

}  // namespace
}  // namespace piste::test
