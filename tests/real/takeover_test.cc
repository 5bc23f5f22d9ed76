// One process follows another, in good order or not.
#include <fmt/core.h>

#include "count.pb.h"
#include "support/bank.h"
#include "support/proxy.h"

namespace piste::real {
namespace {

using ::testing::HasSubstr;
using Takeover = Bank;

TEST_F(Takeover, TotalsGoOnAcrossRestarts) {
  for (const int payments : {0, 500, 0, 500}) {
    Pay(payments);
    ASSERT_EQ(RunToEnd(), 0);
  }
  ExpectEachCountedOnce();
}

TEST_F(Takeover, TheCounterExampleKeepsItsTotalAndRefusesAMissingRequiredField) {
  const auto send = [&](int64_t number) {
    examples::Count count;
    count.set_count(number);
    kafka_.Send(input_, {{.value = count.SerializeAsString()}});
  };
  const Flags command{COUNTER_PROGRAM, "--name", name_, "--set=app.input=" + input_, "--until-end"};
  send(40);
  ASSERT_EQ(Child(command).Wait(), 0);

  send(2);
  kafka_.Send(input_, {{.value = ""}});
  Child counter(command);
  EXPECT_EQ(counter.Wait(), 1);
  EXPECT_THAT(counter.output(), HasSubstr("partition 0 total 42\n"));
  EXPECT_THAT(counter.output(), HasSubstr("partition 0 offset 2"));
}

TEST_F(Takeover, ASecondProcessNamesTheOwnerAndTakesOverOnSigterm) {
  // Were the seats left to time out, the handover would take this long.
  Child owner = Launch({"--partition=0,1", "--set=zookeeper.session_timeout=30s"});
  AwaitRunning(owner);
  // Processes that name no partitions would share them.
  Child waiter = Launch({"--partition=0,1"});
  waiter.AwaitOutput(fmt::format("waiting for process {} on ", owner.pid()), kPartitions);
  Pay(2000);
  EXPECT_EQ(waiter.Count("running"), 0);

  const auto signalled = Clock::now();
  EXPECT_EQ(owner.End(SIGTERM), 0);
  AwaitRunning(waiter);
  EXPECT_LT(SecondsSince(signalled), 4);
  Pay(100);
  ExpectEachCountedOnce();
  EXPECT_EQ(waiter.End(SIGINT), 0);
  EXPECT_EQ(owner.Count(" warning ") + waiter.Count(" warning "), 0);
}

TEST_F(Takeover, ProcessesThatStartTogetherShareOutTheirPartitions) {
  Pay(100);
  Child first = Launch({"--partition=0", "--until-end"});
  Child second = Launch({"--partition=1", "--until-end"});
  EXPECT_EQ(first.Wait(), 0);
  EXPECT_EQ(second.Wait(), 0);
  EXPECT_EQ(first.Count("balances/1") + second.Count("balances/0"), 0);
  ExpectEachCountedOnce();
}

TEST_F(Takeover, SigkillInTheMiddleOfACommitLosesAndRepeatsNothing) {
  Proxy proxy(Brokers());
  // Only a fence can end this transaction within the test.
  Child owner = Launch(
      {kShortSession, "--brokers=" + proxy.address(), "--set=kafka.transaction.timeout.ms=300000"});
  Pay(100);
  ExpectEachCountedOnce();
  proxy.Trap(IsEndTxn, Proxy::Fate::kHold);
  Pay(100);
  proxy.AwaitCatch();
  owner.End(SIGKILL);

  EXPECT_EQ(RunToEnd(), 0);
  ExpectEachCountedOnce();
}

TEST_F(Takeover, AKilledOwnerIsNotWaitedForUntilItsSessionTimesOut) {
  Child owner = Launch({"--set=zookeeper.session_timeout=30s"});
  Pay(100);
  ExpectEachCountedOnce();
  Child waiter = Launch();
  const auto killed = Clock::now();
  owner.End(SIGKILL);
  Pay(100);
  ExpectEachCountedOnce();
  EXPECT_LT(SecondsSince(killed), 15);
}

TEST_F(Takeover, AFrozenOwnersLateCommitDoesNotCountAndItRejoinsAsAWaiter) {
  Proxy proxy(Brokers());
  Child sleeper = Launch({kShortSession, "--brokers=" + proxy.address()});
  Pay(100);
  ExpectEachCountedOnce();
  proxy.Trap(IsEndTxn, Proxy::Fate::kHold);
  Pay(100);
  proxy.AwaitCatch();
  sleeper.Signal(SIGSTOP);

  Child successor = Launch();
  Pay(100);
  ExpectEachCountedOnce();
  proxy.Deliver();
  sleeper.Signal(SIGCONT);
  sleeper.AwaitOutput(fmt::format("waiting for process {} on ", successor.pid()), kPartitions);
  Pay(100);
  ExpectEachCountedOnce();

  EXPECT_EQ(successor.End(SIGTERM), 0);
  Pay(100);
  ExpectEachCountedOnce();
  EXPECT_EQ(sleeper.End(SIGTERM), 0);
}

TEST_F(Takeover, AnOwnerThatStillTrustsItsLeaseIsFenced) {
  kafka_.Send(input_, Payments(1, 0, "freeze"));
  Child sleeper = LaunchScripted({"--partition=0", "--set=zookeeper.session_timeout=30s"});
  sleeper.AwaitFrozen();
  Must(ConnectAsStranger()->Delete(OwnerNode(0)));

  Child successor = Launch({"--partition=0"});
  ExpectEachCountedOnce();
  sleeper.Signal(SIGCONT);
  sleeper.AwaitOutput(fmt::format("waiting for process {} on ", successor.pid()));
  sleeper.End(SIGTERM);
  ExpectEachCountedOnce();
}

TEST_F(Takeover, ALostReplyToACreateDoesNotMakeAProcessWaitForItself) {
  Proxy proxy(ZooKeeperServers());
  proxy.Trap([](std::string_view request) { return request.find("\"member\"") != request.npos; },
             Proxy::Fate::kLoseReply);
  Pay(10);
  Child bank = Launch({"--zookeeper=" + proxy.address(), "--until-end"});
  proxy.AwaitCatch();
  EXPECT_EQ(bank.Wait(), 0);
  EXPECT_EQ(bank.Count("waiting for"), 0);
  ExpectEachCountedOnce();
}

TEST_F(Takeover, ASlowLinkDoesNotStallTheInput) {
  Proxy proxy(Brokers());
  Child bank = Launch({"--brokers=" + proxy.address()});
  AwaitRunning(bank);
  proxy.SlowFetches(std::chrono::milliseconds(700));
  for (int round = 0; round < 2; ++round) {
    Pay(100);
    ExpectEachCountedOnce();
  }
}

TEST_F(Takeover, ACommitThatWasSentTwiceRetiresItsWriterAndCountsOnce) {
  Proxy proxy(Brokers());
  Child bank = Launch({"--brokers=" + proxy.address()});
  AwaitRunning(bank);
  proxy.Trap(IsEndTxn, Proxy::Fate::kLoseReply);
  Pay(100);
  bank.AwaitOutput("recovering: a commit had to be sent twice");
  Pay(100);
  ExpectEachCountedOnce();
  EXPECT_EQ(bank.End(SIGTERM), 0);
}

}  // namespace
}  // namespace piste::real
