// Processes and threads that share partitions, and inputs that grow.
#include <fmt/core.h>

#include <filesystem>
#include <memory>
#include <mutex>
#include <set>
#include <thread>

#include "kafka/admin.h"
#include "support/bank.h"
#include "support/embedded.h"

namespace piste::real {
namespace {

using ::testing::HasSubstr;
using ::testing::UnorderedElementsAre;
using ::testing::UnorderedElementsAreArray;

void AddPartitions(KafkaClient& client, const std::string& topic, int total) {
  kafka::Site site({.brokers = Brokers()}, [](engine::Severity, const std::string&) {});
  Must(Must(kafka::Admin::Open(site))->Grow(topic, total));
  Await("the new partitions", [&] { return client.CountPartitions(topic) == total; });
}

// The parameter is the setting `ownership`.
class Fleet : public Bank, public ::testing::WithParamInterface<std::string> {
 protected:
  // No session times out within a test.
  std::unique_ptr<Child> Join(Flags flags = {}) const {
    flags.insert(flags.end(),
                 {"--set=ownership=" + GetParam(), "--set=zookeeper.session_timeout=30s",
                  "--set=group.session_timeout=30s"});
    Child::Variables variables;
    if (GetParam() == "kafka") variables["ZOOKEEPER_SERVERS"] = "";
    // NOLINTNEXTLINE(modernize-make-unique): a Child cannot be moved.
    return std::unique_ptr<Child>(new Child(Launch(flags, variables)));
  }
};

TEST_P(Fleet, ARollingRestartSharesThePartitionsAndLosesNothing) {
  auto older = Join({"--threads=2"});
  AwaitRunning(*older);
  for (int restart = 0; restart < 2; ++restart) {
    Pay(500);
    auto newer = Join({"--threads=2"});
    newer->AwaitOutput("running in epoch");
    Pay(500);
    ExpectEachCountedOnce();
    EXPECT_EQ(older->Count("released"), 1);
    EXPECT_EQ(older->Count("running in epoch"), kPartitions);

    Pay(500);
    EXPECT_EQ(older->End(SIGTERM), 0);
    AwaitRunning(*newer);
    EXPECT_EQ(older->Count(" warning "), 0);
    older = std::move(newer);
  }
  ExpectEachCountedOnce();
}

TEST_P(Fleet, AfterSigkillAStandbyDoesNotWaitForTheSessionEvenWithNoStateFolder) {
  const Flags flags{"--state-dir=/dev/null/state"};
  const auto owner = Join(flags);
  AwaitRunning(*owner);
  const auto standby = Join(flags);
  standby->AwaitOutput("warm standby", kPartitions);
  standby->AwaitOutput("running in epoch");
  Pay(500);
  const auto killed = Clock::now();
  owner->End(SIGKILL);
  AwaitRunning(*standby);
  EXPECT_LT(SecondsSince(killed), 10);
  Pay(100);
  ExpectEachCountedOnce();
}

INSTANTIATE_TEST_SUITE_P(Through, Fleet, ::testing::Values("zookeeper", "kafka"),
                         [](const auto& test) { return test.param; });

using Banks = Bank;

TEST_F(Banks, ThreadsDoNotGrowWithPartitions) {
  constexpr int kMany = 40;
  constexpr int kComingAndGoing = 4;
  const auto threads = [](const Child& child) {
    const std::filesystem::directory_iterator tasks(fmt::format("/proc/{}/task", child.pid()));
    return std::distance(begin(tasks), end(tasks));
  };
  const std::string wide_input = UniqueName();
  kafka_.CreateTopic(wide_input, kMany);
  Child wide({BALANCES_PROGRAM, "--name=" + UniqueName(), "--set=app.input=" + wide_input,
              "--set=app.output=" + output_});
  Child narrow = Launch();
  wide.AwaitOutput("running in epoch", kMany);
  AwaitRunning(narrow);
  Await("as few threads", [&] { return threads(wide) <= threads(narrow) + kComingAndGoing; });
}

TEST_F(Banks, AStatefulProcessorStopsAndExplainsWhenItsInputGrows) {
  Child bank = Launch();
  Pay(100);
  ExpectEachCountedOnce();
  AddPartitions(kafka_, input_, kPartitions + 1);
  EXPECT_EQ(bank.Wait(), 1);
  EXPECT_THAT(bank.output(), HasSubstr("its input now has 3, so keys have moved"));
  EXPECT_EQ(kafka_.CountPartitions(name_ + ".balances.journal"), kPartitions);
}

class Workers : public Embedded {
 protected:
  Scripted::Script CopyTo(App& app, const std::string& topic) {
    return [this, output = app.Register<std::string>(topic)](const std::string& value,
                                                             Context& context) {
      const std::lock_guard lock(mutex_);
      threads_.insert(std::this_thread::get_id());
      return context.Publish(output, context.key(), value);
    };
  }

  std::mutex mutex_;
  std::set<std::thread::id> threads_;
};

TEST_F(Workers, UntilEndWaitsForAllOfAChainOnSeveralThreads) {
  const std::vector<std::string> topics{NewTopic(4), NewTopic(1), NewTopic(3), NewTopic(2)};
  std::vector<std::string> values;
  std::vector<Message> messages;
  messages.reserve(400);
  for (int i = 0; i < 400; ++i)
    messages.push_back({std::to_string(i), values.emplace_back(std::to_string(i)), i % 4});
  kafka_.Send(topics[0], messages);

  App app(name_, {"--until-end", "--threads=3", "--set=log.level=warning"});
  for (size_t link = 0; link + 1 < topics.size(); ++link) {
    app.Stream<Scripted>(fmt::format("link{}", link), {app.Register<std::string>(topics[link])},
                         CopyTo(app, topics[link + 1]));
  }
  Must(Run(app));
  EXPECT_THAT(Values(topics.back()), UnorderedElementsAreArray(values));
  EXPECT_EQ(threads_.size(), 3U);
}

TEST_F(Workers, MoreThreadsThanPartitionsIsFine) {
  const std::string input = NewTopic();
  const std::string output = NewTopic();
  kafka_.Send(input, {{"k", "a"}});
  App app(name_, {"--until-end", "--threads=3", "--set=log.level=warning"});
  app.Stream<Scripted>("copy", {app.Register<std::string>(input)}, CopyTo(app, output));
  Must(Run(app));
  EXPECT_THAT(Values(output), UnorderedElementsAre("a"));
}

// With start=latest, what is sent before piste notices would be the easiest to lose.
TEST_F(Workers, AStatelessProcessorTakesUpNewPartitionsOfEitherInput) {
  const std::string wide = NewTopic(2);
  const std::string narrow = NewTopic(1);
  const std::string output = NewTopic();
  App app(name_, {"--threads=2", "--set=start=latest", "--set=log.level=warning"});
  app.Stream<Scripted>("copy", {app.Register<std::string>(wide), app.Register<std::string>(narrow)},
                       CopyTo(app, output));
  Must(app.Start());
  for (const int32_t partition : {0, 1})
    Await("a start", [&] { return kafka_.GroupOffset(name_ + ".copy", wide, partition) >= 0; });

  AddPartitions(kafka_, narrow, 2);
  kafka_.Send(narrow, {{"k", "a", 0}, {"k", "b", 1}});
  kafka_.Read(output, 2);
  AddPartitions(kafka_, wide, 3);
  kafka_.Send(wide, {{"k", "c", 1}, {"k", "d", 2}});
  EXPECT_THAT(Values(output, 4), UnorderedElementsAre("a", "b", "c", "d"));
  app.Stop();
  EXPECT_EQ(app.Wait(), absl::OkStatus());
}

}  // namespace
}  // namespace piste::real
