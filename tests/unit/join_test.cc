// Joins as a user's test meets them: topics that are partitioned alike or not, and re-keying.
#include <piste/testing.h>

#include <functional>
#include <map>
#include <string>

#include "kafka/options.h"
#include "unit/assertions.h"
#include "unit/joins.h"
#include "unit/processors.h"

namespace piste::test {
namespace {

using enum kafka::Partitioner;
using Placer = std::function<int32_t(const std::string&)>;

constexpr int32_t kPartitions = 4;

Placer By(kafka::Partitioner partitioner) {
  return [=](const std::string& key) { return kafka::PartitionOf(partitioner, key, kPartitions); };
}

int32_t ByLastDigit(const std::string& key) { return (key.back() - '0') % kPartitions; }

struct Joined : testing::TestApp {
  explicit Joined(const std::vector<std::string>& flags = {}) : TestApp(flags) {
    CreateTopic("in", kPartitions);
    CreateTopic("rates", kPartitions);
  }

  void SendKeys(const Topic<int64_t>& topic, const std::string& prefix, int count,
                const Placer& place) {
    for (int i = 0; i < count; ++i) {
      const std::string key = prefix + std::to_string(i);
      Send(topic, key, 2, {.partition = place(key)});
    }
  }

  Topic<int64_t> in = Register<int64_t>("in");
  Topic<int64_t> rates = Register<int64_t>("rates");
  Topic<int64_t> out = Register<int64_t>("out");
};

TEST(Join, AViewSeesWhatWasSentBeforeTheInputThroughCrashes) {
  for (const ViewScope scope : {kCoPartitioned, kGlobal}) {
    Joined app;
    WithConvert({scope})(app);
    for (const int64_t rate : {2, 3}) {
      app.Send(app.rates, "x", rate);
      app.Send(app.in, "x", 10);
      ASSERT_OK(app.Drain());
      EXPECT_EQ(app.Read(app.out).back().value, 10 * rate);
    }
    EXPECT_OK(app.CheckCrashes());
  }
}

TEST(Join, ARecordThatAsksForAnUnreadableValueFollowsOnError) {
  Joined app({"--set=on_error=dead_letter"});
  WithConvert()(app);
  app.SendRaw("rates", "x", "?");
  app.Send(app.in, "x", 10);
  ASSERT_OK(app.Drain());
  app.Send(app.rates, "x", 2);
  app.Send(app.in, "x", 20);
  ASSERT_OK(app.Drain());
  EXPECT_EQ(app.DeadLetters("convert").size(), 1U);
  ASSERT_EQ(app.Read(app.out).size(), 1U);
  EXPECT_EQ(app.Read(app.out)[0].value, 40);
}

TEST(Join, TwoKnownHashesAreRefusedThoughNoKeyIsInBoth) {
  Joined app;
  WithConvert()(app);
  app.SendKeys(app.rates, "a", 100, By(kMurmur2));
  ASSERT_OK(app.Drain());
  app.SendKeys(app.in, "b", 100, By(kCrc32));
  const absl::Status refusal = app.Drain();
  EXPECT_ERROR(refusal, "in by crc32");
  EXPECT_ERROR(refusal, "rates by murmur2");
  EXPECT_ERROR(refusal, "Re-key");
  EXPECT_THAT(app.Read(app.out), IsEmpty());
}

TEST(Join, OneKeyInDifferentPartitionsIsProof) {
  Joined app;
  WithConvert()(app);
  app.Send(app.rates, "x", 2, {.partition = 3});
  app.Send(app.in, "x", 1, {.partition = 0});
  EXPECT_ERROR(app.Drain(), "The key at in partition 0 offset 0 belongs in partition 3 of rates");
  EXPECT_THAT(app.Read(app.out), IsEmpty());
}

TEST(Join, AFewKeysThatFitAHashProveNothing) {
  Joined app;
  WithConvert()(app);
  for (int repeats = 0; repeats < 10; ++repeats) app.SendKeys(app.rates, "a", 9, By(kMurmur2));
  app.SendKeys(app.in, "b", 100, ByLastDigit);
  EXPECT_OK(app.Drain());
  app.SendKeys(app.rates, "a", 10, By(kMurmur2));
  EXPECT_ERROR(app.Drain(), "in by no one known hash, and rates by murmur2");
}

TEST(Join, ASharedPartitionerPassesAndSoDoNullKeys) {
  for (const Placer& place : {By(kMurmur2), By(kFnv1a), By(kCrc32), Placer(ByLastDigit)}) {
    Joined app;
    WithConvert()(app);
    app.SendKeys(app.rates, "a", 100, place);
    app.SendKeys(app.in, "a", 100, place);
    for (int32_t partition = 0; partition < kPartitions; ++partition)
      app.Send(app.in, kNoKey, 1, {.partition = partition});
    EXPECT_OK(app.Drain());
    EXPECT_EQ(app.Read(app.out).size(), 100U + kPartitions);
  }
}

TEST(Join, AProducerThatGoesWrongLaterIsFoundBySampling) {
  Joined app;
  WithConvert()(app);
  app.SendKeys(app.rates, "a", 100, By(kMurmur2));
  app.SendKeys(app.in, "a", 10'000, By(kMurmur2));
  ASSERT_OK(app.Drain());
  app.SendKeys(app.in, "a", 40'000, [](const std::string&) { return 0; });
  EXPECT_ERROR(app.Drain(), "partitioned differently");
}

absl::Status RunMismatched(const std::function<void(Joined&)>& wire,
                           const std::vector<std::string>& flags = {}) {
  Joined app(flags);
  wire(app);
  app.SendKeys(app.rates, "a", 100, By(kMurmur2));
  app.SendKeys(app.in, "a", 100, By(kFnv1a));
  return app.Drain();
}

TEST(Join, OnlyTopicsThatAreJoinedAreChecked) {
  const auto stateful = [](Joined& app) { app.Stream<Sums>("sums", {app.in, app.rates}, app.out); };
  const auto stateless = [](Joined& app) {
    app.Stream<Copy>("copy", {app.in, app.rates}, app.out);
  };
  EXPECT_ERROR(RunMismatched(stateful), "partitioned differently");
  EXPECT_OK(RunMismatched(stateful, {"--set=join.check=off"}));
  EXPECT_OK(RunMismatched(stateless));
  EXPECT_OK(RunMismatched(WithConvert({kGlobal})));
}

TEST(Join, PublishingWithAnotherHashIsRefusedAndWithTheSameIsTheCure) {
  for (const std::string partitioner : {"murmur2", "crc32"}) {
    Joined app({"--set=partitioner=" + partitioner});
    const auto source = app.Register<int64_t>("source");
    app.Stream<Copy>("rekey", {source}, app.in);
    WithConvert()(app);
    app.SendKeys(app.rates, "a", 100, By(kCrc32));
    app.SendKeys(source, "a", 100, [](const std::string&) { return 0; });
    const absl::Status result = app.Drain();
    if (partitioner == "murmur2") {
      EXPECT_ERROR(result, "in by murmur2, and rates by crc32");
    } else {
      EXPECT_OK(result);
      EXPECT_THAT(
          app.Read(app.out),
          ::testing::Contains(::testing::Field(&testing::Output<int64_t>::value, 4)).Times(100));
    }
  }
}

class ByParity : public StreamProcessor<int64_t> {
 public:
  explicit ByParity(Topic<int64_t> output) : output_(std::move(output)) {}

  absl::Status Process(const int64_t& number, Context& context) override {
    return context.Publish(output_, number % 2 == 0 ? "even" : "odd", number);
  }

 private:
  Topic<int64_t> output_;
};

TEST(Join, ReKeyingIsExactAcrossCrashes) {
  Joined app;
  app.CreateTopic("by-parity", 3);
  const auto by_parity = app.Register<int64_t>("by-parity");
  app.Stream<ByParity>("rekey", {app.in}, by_parity);
  app.Stream<Sums>("sums", {by_parity}, app.out);
  for (int64_t number = 1; number <= 20; ++number) {
    app.Send(app.in, std::to_string(number), number);
    // The crash finds either processor, both or neither with work that is not committed.
    ASSERT_OK(number % 3 == 0 ? app.Advance(absl::Seconds(1)) : app.Step(number % 4));
    app.Crash();
  }
  ASSERT_OK(app.Drain());
  EXPECT_EQ(app.Rows<int64_t>("sums", "sums"),
            (std::map<std::string, int64_t>{{"even", 110}, {"odd", 100}}));
  EXPECT_EQ(app.Read(app.out).size(), 20U);
  EXPECT_OK(app.CheckCrashes());
}

}  // namespace
}  // namespace piste::test
