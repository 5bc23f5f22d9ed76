// Whole apps under ownership=kafka.
#include "support/bank.h"
#include "support/proxy.h"
#include "support/watcher.h"

namespace piste::real {
namespace {

using ::testing::HasSubstr;

constexpr const char* kShortGroupSession = "--set=group.session_timeout=1500ms";
// Longer than a test waits for anything, so what happens does not come of a timeout.
constexpr const char* kEndlessGroupSession = "--set=group.session_timeout=90s";

class WithoutZooKeeper : public Bank {
 protected:
  Child Launch(Flags flags) const {
    flags.emplace_back("--set=ownership=kafka");
    return Bank::Launch(flags, {{"ZOOKEEPER_SERVERS", ""}});
  }

  void PayAndCheck() {
    Pay(200);
    ExpectEachCountedOnce();
  }
};

TEST_F(WithoutZooKeeper, TwoProcessesShareThePartitionsAndHandThemOver) {
  Child first = Launch({kEndlessGroupSession});
  AwaitRunning(first);
  PayAndCheck();
  Child second = Launch({kEndlessGroupSession});
  Pay(2000);
  second.AwaitOutput("running in epoch");
  PayAndCheck();
  EXPECT_EQ(first.Count("released"), 1);
  EXPECT_EQ(first.Count("running in epoch"), kPartitions);

  EXPECT_EQ(first.End(SIGTERM), 0);
  PayAndCheck();
  EXPECT_EQ(second.End(SIGTERM), 0);
  EXPECT_EQ(first.Count(" warning ") + second.Count(" warning "), 0);
}

TEST_F(WithoutZooKeeper, TheWatcherFreesTheSeatsOfAKilledProcess) {
  Child owner = Launch({kEndlessGroupSession});
  PayAndCheck();
  Child other = Launch({kEndlessGroupSession});
  other.AwaitOutput("running in epoch");
  Pay(2000);
  owner.End(SIGKILL);
  PayAndCheck();
}

TEST_F(WithoutZooKeeper, ASuccessorFreesThemIfTheWatcherDiedToo) {
  Child owner = Launch({kEndlessGroupSession});
  PayAndCheck();
  Pay(2000);
  KillWithWatcher(owner);
  Child successor = Launch({kEndlessGroupSession});
  PayAndCheck();
  successor.AwaitOutput("ended the session of a process that died");
}

TEST_F(WithoutZooKeeper, AFrozenOwnersLateCommitDoesNotCountAndItRejoins) {
  Proxy proxy(Brokers());
  Child sleeper = Launch({kShortGroupSession, "--brokers=" + proxy.address()});
  PayAndCheck();
  proxy.Trap(IsEndTxn, Proxy::Fate::kHold);
  Pay(100);
  proxy.AwaitCatch();
  sleeper.Signal(SIGSTOP);

  Child successor = Launch({});
  PayAndCheck();
  proxy.Deliver();
  sleeper.Signal(SIGCONT);
  successor.AwaitOutput("released");
  PayAndCheck();
  EXPECT_EQ(successor.End(SIGTERM), 0);
  PayAndCheck();
  EXPECT_EQ(sleeper.End(SIGTERM), 0);
}

TEST_F(WithoutZooKeeper, AnAppMovesFromZooKeeperAndBack) {
  for (const std::string ownership : {"zookeeper", "kafka", "zookeeper"}) {
    Pay(500);
    ASSERT_EQ(RunToEnd({"--set=ownership=" + ownership}), 0);
  }
  ExpectEachCountedOnce();
}

// Neither kind sees the other's seats, so they take the partitions from each other by fencing.
TEST_F(WithoutZooKeeper, BothKindsAtOnceLoseAndRepeatNothing) {
  Child by_zookeeper = Bank::Launch();
  const auto overlap = [&](Child& old, Child& next) {
    const int spells = old.Count("running in epoch");
    AwaitRunning(next);
    Await("the partitions to be taken back", [&] {
      Pay(50);
      return old.Count("running in epoch") > spells && next.Count("running in epoch") > kPartitions;
    });
    old.End(SIGTERM);
    PayAndCheck();
  };
  PayAndCheck();
  Child by_kafka = Launch({});
  overlap(by_zookeeper, by_kafka);
  Child by_zookeeper_again = Bank::Launch();
  overlap(by_kafka, by_zookeeper_again);
  EXPECT_EQ(by_zookeeper_again.End(SIGTERM), 0);
}

TEST_F(WithoutZooKeeper, ARefusedSessionTimeoutEndsTheAppWithItsCure) {
  Child bank = Launch({"--set=group.session_timeout=500ms"});
  EXPECT_EQ(bank.Wait(), 1);
  EXPECT_THAT(bank.output(), HasSubstr("Set group.session_timeout between"));
}

}  // namespace
}  // namespace piste::real
