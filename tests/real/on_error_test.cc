// Dead letters and retries on a real broker.
#include <atomic>
#include <random>

#include "support/embedded.h"

namespace piste::real {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Pair;

using OnError = Embedded;

TEST_F(OnError, DeadLettersKeepEvenTheLargestRecordForEver) {
  const std::string input = NewTopic(2);
  std::string large(999'000, '\0');
  std::ranges::generate(large, std::mt19937(1));
  kafka_.Send(input, {{"k", "good", 1}, {"k", large, 1, 0, {{"trace", "x"}}}, {{}, {}, 1}});
  for (int run = 0; run < 2; ++run) {
    App app(name_, until_end_);
    app.Stream<Scripted>("p", {app.Register<std::string>(input)},
                         [](const std::string& value, Context&) {
                           return value == "good" ? absl::OkStatus() : absl::InternalError("bad");
                         })
        .OnFailure(ErrorPolicy::kDeadLetter);
    ASSERT_EQ(Run(app), absl::OkStatus());
  }

  const std::string topic = name_ + ".p.dead-letters";
  const std::vector<Message> letters = kafka_.Read(topic, 2);
  ASSERT_EQ(letters.size(), 2U);
  EXPECT_TRUE(letters[0].value == large);
  EXPECT_EQ(letters[0].partition, 1);
  EXPECT_THAT(letters[0].headers,
              ::testing::IsSupersetOf({Header{"trace", "x"}, Header{"piste.offset", "1"}}));
  EXPECT_EQ(letters[1].key, std::nullopt);
  EXPECT_EQ(letters[1].value, std::nullopt);
  EXPECT_THAT(kafka_.Settings(topic), Contains(Pair("retention.ms", "-1")));
}

TEST_F(OnError, ACompactedDeadLetterTopicIsRefused) {
  kafka_.CreateTopic(name_ + ".p.dead-letters", 1, {{"cleanup.policy", "compact"}});
  App app(name_, {"--set=on_error=dead_letter"});
  app.Stream<Scripted>("p", {app.Register<std::string>(NewTopic())}, nullptr);
  EXPECT_THAT(app.Start().ToString(), HasSubstr("would lose dead letters"));
}

TEST_F(OnError, ARetriedRecordHoldsUpOnlyItsOwnPartition) {
  const std::string input = NewTopic(2);
  const std::string output = NewTopic();
  std::atomic<bool> away = true;
  App app(name_, {"--set=log.level=error"});
  const auto out = app.Register<std::string>(output);
  app.Stream<Scripted>(
      "p", {app.Register<std::string>(input)}, [&](const std::string& value, Context& context) {
        absl::Status published = context.Publish(out, "", value);
        return value == "slow" && away ? absl::UnavailableError("away") : published;
      });
  Must(app.Start());
  kafka_.Send(input, {{"", "slow", 0}, {"", "after", 0}});
  Await("retries", [&] { return app.metrics().retries >= 3; });
  kafka_.Send(input, {{"", "other", 1}});
  EXPECT_THAT(Values(output, 1), ElementsAre("other"));
  away = false;
  EXPECT_THAT(Values(output, 3), ElementsAre("other", "slow", "after"));
}

}  // namespace
}  // namespace piste::real
