// Reaching the servers, and what an app sets up on them.
#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <fstream>

#include "support/bank.h"
#include "support/proxy.h"

namespace piste::real {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::IsSupersetOf;
using ::testing::Not;
using ::testing::Pair;

class Startup : public Bank {
 protected:
  // Gives the one line with which the app refuses to run.
  std::string Refusal(const Flags& flags, const Child::Variables& variables = {}) const {
    const auto launched = Clock::now();
    Child bank = Launch(flags, variables);
    EXPECT_EQ(bank.Wait(), 1);
    EXPECT_LT(SecondsSince(launched), 10);
    EXPECT_EQ(bank.Count("\n"), 1);
    return bank.output();
  }
};

TEST_F(Startup, AMissingTopicIsNamedAndNothingIsCreated) {
  EXPECT_THAT(Refusal({"--set=app.output=" + name_ + "-typo"}),
              HasSubstr(name_ + "-typo does not exist"));
  EXPECT_EQ(kafka_.CountPartitions(name_ + ".claims"), 0);
}

TEST_F(Startup, AnUnknownSettingOrPartitionIsNamed) {
  EXPECT_THAT(Refusal({"--set=checkpoint.intervall=1s"}), HasSubstr("checkpoint.intervall"));
  EXPECT_THAT(Refusal({"--partition=2"}), HasSubstr("partitions 0 to 1"));
}

TEST_F(Startup, UnreachableServersAreNamed) {
  const Port closed;
  Child without_zookeeper = Launch({"--zookeeper=" + closed.address()});
  EXPECT_THAT(Refusal({"--brokers=" + closed.address()}),
              AllOf(HasSubstr("cannot reach Kafka at " + closed.address()), HasSubstr("refused")));
  EXPECT_EQ(without_zookeeper.Wait(), 1);
  EXPECT_EQ(without_zookeeper.Count("\n"), 1);
  EXPECT_THAT(without_zookeeper.output(),
              HasSubstr("cannot reach ZooKeeper at " + closed.address()));
}

TEST_F(Startup, WithNoBrokerInZooKeeperItAsksForTheFlag) {
  EXPECT_THAT(Refusal({"--zookeeper=" + ZooKeeperServers() + "/" + name_}, {{"KAFKA_BROKERS", ""}}),
              HasSubstr("--brokers"));
}

TEST_F(Startup, AJournalThatRetentionWouldEatIsRefused) {
  kafka_.CreateTopic(name_ + ".balances.journal", kPartitions,
                     {{"cleanup.policy", "compact,delete"}});
  EXPECT_THAT(Refusal({}), HasSubstr("cleanup.policy=compact,delete"));
}

TEST_F(Startup, TheOwnTopicsAreCompacted) {
  ASSERT_EQ(RunToEnd(), 0);
  for (const auto& [suffix, partitions] :
       {std::pair(".claims", 1), std::pair(".balances.journal", kPartitions)}) {
    EXPECT_EQ(kafka_.CountPartitions(name_ + suffix), partitions);
    EXPECT_THAT(kafka_.Settings(name_ + suffix),
                IsSupersetOf({Pair("cleanup.policy", "compact"),
                              Pair("unclean.leader.election.enable", "false")}));
  }
  EXPECT_THAT(kafka_.Settings(name_ + ".claims"),
              IsSupersetOf({Pair("delete.retention.ms", "300000"), Pair("segment.ms", "300000")}));
}

TEST_F(Startup, AKafkaPropertyPassesThrough) {
  constexpr int kCodecByte = 22;  // Of a stored batch.
  constexpr int kGzip = 1;
  Pay(1000);
  ASSERT_EQ(RunToEnd({"--set=kafka.compression.type=gzip"}), 0);
  ExpectEachCountedOnce();

  std::ifstream segment(std::filesystem::path(ClusterVariable("PISTE_CLUSTER")) / "kafka-0/data" /
                        (output_ + "-0") / "00000000000000000000.log");
  ASSERT_TRUE(segment.seekg(kCodecByte));
  EXPECT_EQ(segment.get() & 7, kGzip);
}

TEST_F(Startup, APropertyThatSuitsOneClientBreaksNoOther) {
  Pay(10);
  ASSERT_EQ(RunToEnd({"--set=kafka.fetch.max.bytes=524288", "--set=kafka.message.timeout.ms=120000",
                      "--set=kafka.socket.timeout.ms=30000"}),
            0);
  ExpectEachCountedOnce();
  EXPECT_EQ(kafka_.GroupOffset(name_ + ".balances", input_, 0), 10);
}

TEST_F(Startup, TheOwnerNodeIsJsonUnderAChrootThatIsMadeOnDemand) {
  const std::string chroot = "/" + name_ + "/nested";
  Child bank = Launch({"--zookeeper=" + ZooKeeperServers() + chroot + "/"});
  AwaitRunning(bank);
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  const auto stranger = ConnectAsStranger();
  const auto members = Must(stranger->Children(chroot + "/piste/" + name_ + "/fleet.members"));
  ASSERT_EQ(members.size(), 1U);
  EXPECT_EQ(Must(stranger->Read(chroot + OwnerNode(1))).data,
            fmt::format(R"({{"format":1,"host":"{}","pid":{},"member":"{}"}})", host.data(),
                        bank.pid(), members[0]));

  EXPECT_EQ(bank.End(SIGTERM), 0);
  EXPECT_TRUE(absl::IsNotFound(stranger->Read(chroot + OwnerNode(1)).status()));
}

TEST_F(Startup, StoredOwnerNodesOfOtherVersionsAreRead) {
  const auto other = ConnectAsStranger();
  Must(other->CreateEphemeral(OwnerNode(0), R"({"format":1,"host":"alpha","pid":7})"));
  Must(other->CreateEphemeral(OwnerNode(1), R"({"format":2,"host":"beta","pid":8,"new":[1]})"));
  Child bank = Launch();
  bank.AwaitOutput("balances/0: waiting for process 7 on alpha");
  bank.AwaitOutput("balances/1: waiting for process 8 on beta");
  EXPECT_EQ(bank.End(SIGTERM), 0);
}

class Digest : public Startup {
 protected:
  void ExpectNodesToBeGuarded() {
    Child bank = Launch({}, {{"PISTE_ZOOKEEPER_DIGEST", "bank:right-secret"}});
    AwaitRunning(bank);
    const auto stranger = ConnectAsStranger();
    EXPECT_TRUE(stranger->Read(OwnerNode(0)).ok());
    EXPECT_TRUE(absl::IsPermissionDenied(stranger->Delete(OwnerNode(0))));
    EXPECT_TRUE(absl::IsPermissionDenied(stranger->CreateEphemeral(OwnerNode(9), "")));
    EXPECT_EQ(bank.End(SIGTERM), 0);
    EXPECT_TRUE(absl::IsPermissionDenied(stranger->Delete("/piste/" + name_ + "/balances")));
  }
};

TEST_F(Digest, GuardsTheNodesFromStrangers) {
  ExpectNodesToBeGuarded();
  EXPECT_THAT(Refusal({"--set=zookeeper.digest=bank:wrong-secret"}),
              AllOf(HasSubstr("zookeeper.digest"), Not(HasSubstr("secret"))));
}

TEST_F(Digest, GuardsAnAppThatFirstRanWithoutIt) {
  ASSERT_EQ(RunToEnd(), 0);
  ExpectNodesToBeGuarded();
}

// These need a cluster that was started with --secure.
class Secure : public Startup {
 protected:
  const Flags flags_{"--brokers=" + ClusterVariable("KAFKA_SECURE_BROKERS"),
                     "--set=kafka.security.protocol=sasl_ssl",
                     "--set=kafka.ssl.ca.location=" + ClusterVariable("KAFKA_CA_FILE"),
                     "--set=kafka.sasl.mechanism=PLAIN",
                     "--set=kafka.sasl.username=" + ClusterVariable("KAFKA_USER")};
  const Child::Variables password_{
      {"PISTE_KAFKA_SASL_PASSWORD", ClusterVariable("KAFKA_PASSWORD")}};
};

TEST_F(Secure, ATakeoverWorksOverTlsWithSasl) {
  Flags flags = flags_;
  flags.emplace_back(kShortSession);
  Child owner = Launch(flags, password_);
  Pay(100);
  ExpectEachCountedOnce();
  owner.End(SIGKILL);

  Child successor = Launch(flags_, password_);
  Pay(100);
  ExpectEachCountedOnce();
  EXPECT_EQ(successor.End(SIGTERM), 0);
}

// The next process names other brokers, so it cannot end the dead one's session itself.
TEST_F(Secure, TheWatcherOfAnAppWithoutZooKeeperHasItsCredentials) {
  Flags flags = flags_;
  flags.insert(flags.end(), {"--set=ownership=kafka", "--set=group.session_timeout=90s"});
  Child owner = Launch(flags, password_);
  AwaitRunning(owner);
  owner.End(SIGKILL);

  Pay(100);
  EXPECT_EQ(RunToEnd({"--set=ownership=kafka"}), 0);
  ExpectEachCountedOnce();
}

TEST_F(Secure, AWrongPasswordIsExplainedAndNotShown) {
  EXPECT_THAT(Refusal(flags_, {{"PISTE_KAFKA_SASL_PASSWORD", "wrong-secret"}}),
              AllOf(HasSubstr("Invalid username or password"), Not(HasSubstr("wrong-secret"))));
}

// These need a Kafka before version 4.
using Discovery = Startup;

TEST_F(Discovery, BrokersAreFoundInZooKeeper) {
  Pay(100);
  EXPECT_EQ(Launch({"--until-end"}, {{"KAFKA_BROKERS", ""}}).Wait(), 0);
  ExpectEachCountedOnce();
}

TEST_F(Discovery, OnlyListenersThatSpeakTheChosenProtocolCount) {
  EXPECT_THAT(Refusal({"--set=kafka.security.protocol=ssl"}, {{"KAFKA_BROKERS", ""}}),
              HasSubstr("no ssl broker is registered"));
}

}  // namespace
}  // namespace piste::real
