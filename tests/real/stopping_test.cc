// Start, Stop and Wait in any order, and handlers that take their time.
#include <atomic>
#include <future>

#include "support/bank.h"
#include "support/embedded.h"
#include "support/proxy.h"

namespace piste::real {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class LifeCycle : public Embedded {
 protected:
  // The app copies each record to the output, after it has called `on_record`.
  void Wire(
      App& app, const std::function<void()>& on_record = [] {}) {
    app.Stream<Scripted>("copy", {app.Register<std::string>(input_)},
                         [on_record, output = app.Register<std::string>(output_)](
                             const std::string& value, Context& context) {
                           on_record();
                           return context.Publish(output, context.key(), value);
                         });
  }

  const std::string input_ = NewTopic();
  const std::string output_ = NewTopic();
  const Flags quiet_{"--set=log.level=warning"};
  App app_{name_, quiet_};
};

TEST_F(LifeCycle, CallsOutOfOrderOrTwiceAreHarmless) {
  Wire(app_);
  EXPECT_TRUE(absl::IsFailedPrecondition(app_.Wait()));
  Must(app_.Start());
  EXPECT_TRUE(absl::IsFailedPrecondition(app_.Start()));
  kafka_.Send(input_, {{"k", "a"}});
  EXPECT_THAT(Values(output_, 1), ElementsAre("a"));
  for (int time = 0; time < 2; ++time) {
    app_.Stop();
    EXPECT_EQ(app_.Wait(), absl::OkStatus());
  }
  EXPECT_TRUE(absl::IsFailedPrecondition(app_.Start()));
}

TEST_F(LifeCycle, AStopBeforeStartHolds) {
  Wire(app_);
  app_.Stop();
  EXPECT_EQ(Run(app_), absl::OkStatus());
  EXPECT_EQ(kafka_.CountPartitions(name_ + ".claims"), 0);
}

TEST_F(LifeCycle, AStopRightAfterStartIsClean) {
  Wire(app_);
  Must(app_.Start());
  app_.Stop();
  EXPECT_EQ(app_.Wait(), absl::OkStatus());
}

TEST_F(LifeCycle, WaitRepeatsTheErrorOfAFailedStart) {
  Wire(app_);
  app_.Register<std::string>(UniqueName());
  const absl::Status started = app_.Start();
  EXPECT_TRUE(absl::IsNotFound(started)) << started;
  EXPECT_EQ(app_.Wait(), started);
}

TEST_F(LifeCycle, SeveralThreadsMayWait) {
  Wire(app_);
  Must(app_.Start());
  auto first = std::async(std::launch::async, [&] { return app_.Wait(); });
  auto second = std::async(std::launch::async, [&] { return app_.Wait(); });
  kafka_.Send(input_, {{"k", "a"}});
  kafka_.Read(output_, 1);
  EXPECT_TRUE(absl::IsFailedPrecondition(app_.Start()));
  app_.Stop();
  EXPECT_EQ(first.get(), absl::OkStatus());
  EXPECT_EQ(second.get(), absl::OkStatus());
}

TEST_F(LifeCycle, AHandlerMayStopTheAppButNotStartOrAwaitIt) {
  absl::Status started;
  absl::Status waited;
  Wire(app_, [&] {
    started = app_.Start();
    app_.Stop();
    waited = app_.Wait();
  });
  kafka_.Send(input_, {{"k", "a"}});
  EXPECT_EQ(Run(app_), absl::OkStatus());
  EXPECT_TRUE(absl::IsFailedPrecondition(started)) << started;
  EXPECT_TRUE(absl::IsFailedPrecondition(waited)) << waited;
  EXPECT_THAT(Values(output_), ElementsAre("a"));
}

TEST_F(LifeCycle, TheDestructorCommitsAndHandsOver) {
  std::atomic<bool> called = false;
  {
    App app(name_, {"--set=checkpoint.interval=1h", "--set=checkpoint.linger=1h"});
    Wire(app, [&] { called = true; });
    Must(app.Start());
    kafka_.Send(input_, {{"k", "a"}});
    Await("the handler", [&] { return called.load(); });
  }
  EXPECT_THAT(Values(output_), ElementsAre("a"));
  EXPECT_TRUE(Must(ConnectAsStranger()->Children("/piste/" + name_ + "/copy")).empty());
}

TEST_F(LifeCycle, AHundredPartitionsAreHandedOverInTime) {
  constexpr int kPartitions = 100;
  const Topic<std::string> input = app_.Register<std::string>(NewTopic(kPartitions));
  std::vector<Message> one_each(kPartitions, {"k", ""});
  for (int i = 0; i < kPartitions; ++i) one_each[i].partition = i;
  kafka_.Send(input.name(), one_each);
  std::atomic<int> calls = 0;
  app_.Stream<Scripted>("wide", {input}, [&](const std::string&, Context&) {
    if (++calls == kPartitions) app_.Stop();
    return absl::OkStatus();
  });
  EXPECT_EQ(Run(app_), absl::OkStatus());
  for (int i = 0; i < kPartitions; ++i)
    EXPECT_EQ(kafka_.GroupOffset(name_ + ".wide", input.name(), i), 1);
}

using Sigterm = Bank;

TEST_F(Sigterm, EndsAnAppThatIsStillLookingForKafka) {
  const Port closed;
  Child bank = Launch(
      {"--brokers=" + closed.address(), "--set=kafka.debug=broker", "--set=shutdown.timeout=1s"});
  bank.AwaitOutput("librdkafka");
  const auto signalled = Clock::now();
  EXPECT_EQ(bank.End(SIGTERM), 1);
  EXPECT_LT(SecondsSince(signalled), 1.5);
}

using SlowHandler = Bank;

TEST_F(SlowHandler, OneThatHangsDelaysNeitherTheExitNorTheNextOwner) {
  Child bank = LaunchScripted({"--set=shutdown.timeout=1s", "--set=zookeeper.session_timeout=30s"});
  Pay(100);
  kafka_.Send(input_, Payments(1, 0, "hang"));
  bank.AwaitOutput("the handler hangs");
  const auto signalled = Clock::now();
  EXPECT_EQ(bank.End(SIGTERM), 1);
  EXPECT_LT(SecondsSince(signalled), 1.5);
  EXPECT_THAT(bank.output(), HasSubstr("shutdown.timeout"));
  EXPECT_TRUE(absl::IsNotFound(ConnectAsStranger()->Read(OwnerNode(0)).status()));

  EXPECT_EQ(RunToEnd(), 0);
  ExpectEachCountedOnce();
}

TEST_F(SlowHandler, OneThatOutlastsTheTransactionAndSessionTimeoutsCommits) {
  Pay(10);
  kafka_.Send(input_, Payments(1, 0, "take 3s"));
  Pay(10);
  Child bank =
      LaunchScripted({"--until-end", kShortSession, "--set=kafka.transaction.timeout.ms=1500"});
  EXPECT_EQ(bank.Wait(), 0);
  ExpectEachCountedOnce();
}

}  // namespace
}  // namespace piste::real
