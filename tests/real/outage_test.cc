// A server goes away under a running app. These tests cannot share their cluster.
#include "support/bank.h"

namespace piste::real {
namespace {

using ::testing::HasSubstr;

constexpr const char* kPaused = "work pauses";

class ServerAway : public Bank {
 protected:
  void ExpectToRideOut(const std::string& fault) {
    Child bank = Launch({kShortSession});
    Pay(100);
    ExpectEachCountedOnce();
    const int earlier_pauses = bank.Count(kPaused);
    {
      const Outage outage(fault, "zookeeper");
      bank.AwaitOutput(kPaused, earlier_pauses + 1);
      const size_t published = kafka_.Read(output_).size();
      Pay(100);
      bank.AwaitOutput("ownership was lost", kPartitions);
      EXPECT_EQ(kafka_.Read(output_).size(), published);
      EXPECT_EQ(bank.Count(kPaused), earlier_pauses + 1);
    }
    ExpectEachCountedOnce();
    EXPECT_EQ(bank.End(SIGTERM), 0);
  }

  void ExpectSigtermToFailInTime(const std::string& kind) {
    Child bank = Launch({kShortSession, "--set=shutdown.timeout=2s"});
    Pay(100);
    ExpectEachCountedOnce();
    Pay(2000);
    {
      const Outage outage("freeze", kind);
      const auto signalled = Clock::now();
      EXPECT_EQ(bank.End(SIGTERM), 1);
      EXPECT_LT(SecondsSince(signalled), 2.5);
    }
    EXPECT_THAT(bank.output(), HasSubstr(" error "));
    EXPECT_EQ(RunToEnd(), 0);
    ExpectEachCountedOnce();
  }
};

TEST_F(ServerAway, WorkPausesWhileZooKeeperIsFrozenAndResumes) { ExpectToRideOut("freeze"); }

// The server comes back with the old session and its nodes, which nobody keeps alive.
TEST_F(ServerAway, WorkPausesWhileZooKeeperIsDownAndResumes) { ExpectToRideOut("kill"); }

TEST_F(ServerAway, SigtermEndsTheProcessWhileZooKeeperIsFrozen) {
  ExpectSigtermToFailInTime("zookeeper");
}

TEST_F(ServerAway, SigtermEndsTheProcessWhileKafkaIsFrozen) { ExpectSigtermToFailInTime("kafka"); }

TEST_F(ServerAway, OutputsDoNotPileUpWhileKafkaIsFrozenAndWorkResumes) {
  // Each flood publishes 100 KiB.
  std::vector<Message> payments = Payments(1, 0, "freeze");
  for (Message& flood : Payments(3000, 0, "flood")) payments.push_back(std::move(flood));
  kafka_.Send(input_, payments);
  Child bank = LaunchScripted({"--set=kafka.transaction.timeout.ms=2000"}, kLeanSanitizer);
  bank.AwaitFrozen();
  const size_t before = bank.PeakMemoryMiB();
  {
    const Outage outage("freeze", "kafka");
    bank.Signal(SIGCONT);
    bank.AwaitOutput(" warning ");
    EXPECT_LT(bank.PeakMemoryMiB() - before, 100 * kSanitizerOverhead);
  }
  // The recovery reads the first payment again.
  Await("all outputs", [&] {
    bank.Signal(SIGCONT);
    return kafka_.GroupOffset(name_ + ".balances", input_, 0) == std::ssize(payments);
  });
  ExpectEachCountedOnce();
}

// Before version 4, Kafka does not survive this.
using ZooKeeperWiped = ServerAway;

TEST_F(ZooKeeperWiped, WorkPausesAndResumesWithAllItsState) { ExpectToRideOut("wipe"); }

}  // namespace
}  // namespace piste::real
