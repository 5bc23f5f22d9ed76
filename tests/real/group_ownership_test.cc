// What ownership=kafka must withstand, beyond the contract that it shares with ZooKeeper.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <memory>
#include <string>

#include "piste_group.pb.h"
#include "support/cluster.h"
#include "support/group_member.h"
#include "support/kafka_client.h"
#include "support/proxy.h"

namespace piste::real {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;
using Process = std::unique_ptr<group::GroupOwnership>;

constexpr auto kTimeout = 2s;

class Group : public ::testing::Test {
 protected:
  // It is in the fleet, and in the queue for the seat.
  Process Join(const std::string& brokers = Brokers(),
               std::chrono::milliseconds timeout = kTimeout) {
    Process process = Must(OpenGroupMember(brokers, app_, timeout));
    process->Want(partition_);
    process->Announce(member_);
    Await("a place in the fleet", [&] { return Sees(process, NameOf(process)); });
    return process;
  }

  // The group's next rebalance waits for this one, for longer than any test takes.
  Process JoinAndFallSilent() {
    Process silent = Join(silenced_.address(), 30s);
    AwaitQuiet();
    silenced_.Cut(true);
    return silent;
  }

  // Only a rebalance makes an idle member write. A rebalancing one writes several times in this
  // span.
  void AwaitQuiet() {
    int64_t end = -1;
    Clock::time_point since;
    Await("a quiet topic", [&] {
      if (const int64_t now = kafka_.End(topic_, 0); std::exchange(end, now) != now)
        since = Clock::now();
      return Clock::now() > since + kTimeout / 2;
    });
  }

  static std::string NameOf(const Process& process) { return process->fleet()->self; }
  static bool Sees(const Process& viewer, const std::string& name) {
    Must(viewer->failure());
    return viewer->fleet()->members.contains(name);
  }

  engine::Seat SeatOf(const Process& process) const {
    const auto fleet = process->fleet();
    return fleet->seats.contains(partition_) ? fleet->seats.at(partition_) : engine::Seat();
  }

  uint64_t AwaitWin(const Process& process) const {
    Await("a win", [&] { return SeatOf(process).tenure != 0; });
    return SeatOf(process).tenure;
  }

  // Until its lease has been renewed for longer than a session timeout.
  void ExpectUndisturbed(const Process& holder, uint64_t tenure) const {
    const auto until = holder->lease_end() + kTimeout;
    Await("renewals", [&] {
      const bool well = Clock::now() < holder->lease_end() && SeatOf(holder).tenure == tenure;
      EXPECT_TRUE(well) << "it has lost its lease or its seat";
      return !well || holder->lease_end() > until;
    });
  }

  static std::string AwaitFailure(const Process& process) {
    Await("a failure", [&] { return !process->failure().ok(); });
    return std::string(process->failure().message());
  }

  // What compaction would leave, less the tombstones.
  std::map<std::string, std::string> Standing() {
    std::map<std::string, std::string> standing;
    for (const Message& record : kafka_.Read(topic_)) {
      standing.erase(*record.key);
      if (record.value) standing[*record.key] = *record.value;
    }
    return standing;
  }

  const std::string app_ = UniqueName();
  const std::string topic_ = app_ + ".fleet";
  const engine::PartitionId partition_{"processor", 0};
  engine::Member member_{.host = "host", .processors = {{"processor", 1}}};
  KafkaClient kafka_;
  Proxy proxy_{Brokers()};
  Proxy silenced_{Brokers()};
};

TEST_F(Group, AnIdleFleetWritesNothingAndLeavesNothingBehind) {
  const Process first = Join();
  const Process second = Join();
  AwaitQuiet();
  const int64_t end = kafka_.End(topic_, 0);
  ExpectUndisturbed(first, AwaitWin(first));
  EXPECT_EQ(kafka_.End(topic_, 0), end);

  EXPECT_EQ(Standing().size(), 2U);
  Must(first->Close(engine::Time::max()));
  Must(second->Close(engine::Time::max()));
  EXPECT_THAT(Standing(), ::testing::IsEmpty());
}

TEST_F(Group, AStuckRebalanceHoldsUpNoJoinNoLeaseAndNoHandover) {
  const Process holder = Join();
  const uint64_t tenure = AwaitWin(holder);
  const Process silent = JoinAndFallSilent();
  const Process newcomer = Join();
  ExpectUndisturbed(holder, tenure);

  const std::string name = NameOf(holder);
  Must(holder->Close(engine::Time::max()));
  Await("the handover", [&] { return !Sees(newcomer, name); });
  EXPECT_EQ(SeatOf(newcomer).member, NameOf(silent));
}

// The coordinator would keep it until a session timeout after the rebalance.
TEST_F(Group, ADeathDuringAStuckRebalanceIsNoticed) {
  const Process holder = Join(proxy_.address());
  const std::string name = NameOf(holder);
  const Process silent = JoinAndFallSilent();
  const Process newcomer = Join();
  Await("the holder to join the rebalance", [&] {
    stored::Presence presence;
    return presence.ParseFromString(Standing().at(name)) && presence.expires_ms() > 0;
  });

  proxy_.Cut(true);
  Await("the death", [&] { return !Sees(newcomer, name); });
  EXPECT_LT(holder->lease_end(), Clock::now());
  EXPECT_EQ(SeatOf(newcomer).member, NameOf(silent));
}

TEST_F(Group, TheDeadAreClearedAwayByTheNextToCome) {
  const Process dead = Join(proxy_.address());
  kafka_.Send(topic_, {{"a stranger", "no message"}});
  proxy_.Cut(true);
  const Process next = Join();
  AwaitWin(next);
  EXPECT_THAT(Standing(), ::testing::ElementsAre(::testing::Key(NameOf(next))));
}

TEST_F(Group, AMemberThatIsDeclaredDeadQueuesAgainAndItsLateWriteDoesNotCount) {
  const Process first = Join();
  const std::string name = NameOf(first);
  const uint64_t tenure = AwaitWin(first);
  const Process second = Join();
  kafka_.Send(topic_, {{name, std::nullopt}, {name, Standing().at(name)}});

  const uint64_t second_tenure = AwaitWin(second);
  Await("a new name", [&] { return NameOf(first) != name && Sees(second, NameOf(first)); });
  Await("another tombstone", [&] { return !Standing().contains(name); });
  EXPECT_EQ(SeatOf(second).tenure, second_tenure);
  second->Release(partition_);
  EXPECT_NE(AwaitWin(first), tenure);
}

TEST_F(Group, CompactionChangesNoQueue) {
  kafka_.CreateTopic(
      topic_, 1,
      {{"cleanup.policy", "compact"}, {"segment.ms", "50"}, {"min.cleanable.dirty.ratio", "0"}});
  const Process first = Join();
  const Process second = Join();
  AwaitQuiet();
  const std::string name = NameOf(first);
  Await("the second's record to be the oldest", [&] {
    ++member_.pid;
    first->Announce(member_);
    return kafka_.Read(topic_).front().key != name;
  });
  const Process third = Join();
  EXPECT_EQ(SeatOf(third).member, name);
}

TEST_F(Group, ALostReplyToAnyRequestCostsNoSeat) {
  const Process holder = Join(proxy_.address(), 6s);
  const uint64_t tenure = AwaitWin(holder);
  // Produce, Fetch, JoinGroup, Heartbeat, SyncGroup and DescribeGroups.
  for (const char api_key : std::string{0, 1, 11, 12, 14, 15}) {
    SCOPED_TRACE(static_cast<int>(api_key));
    proxy_.Trap([api_key](std::string_view request) { return request[1] == api_key; },
                Proxy::Fate::kLoseReply);
    const Process visitor = api_key == 11 || api_key == 14 ? Join() : nullptr;
    ++member_.pid;
    holder->Announce(member_);
    proxy_.AwaitCatch();
    const engine::Time lease_end = holder->lease_end();
    Await("the announcement and a renewal", [&] {
      const auto fleet = holder->fleet();
      return holder->lease_end() > lease_end && fleet->members.contains(fleet->self) &&
             fleet->members.at(fleet->self) == member_;
    });
    EXPECT_EQ(SeatOf(holder).tenure, tenure);
  }
}

TEST_F(Group, ALinkThatKeepsBreakingHeals) {
  const Process process = Join(proxy_.address());
  int turns = 0;
  Await("many breaks", [&] {
    proxy_.Cut(++turns % 23 < 4);
    ++member_.pid;
    process->Announce(member_);
    return turns > 400;
  });
  proxy_.Cut(false);
  const Process other = Join();
  Await("the last announcement", [&] {
    engine::Fleet fleet = *other->fleet();
    return Sees(process, NameOf(process)) && fleet.members[NameOf(process)] == member_;
  });
}

TEST_F(Group, CloseFailsAtItsDeadlineWhileKafkaIsAway) {
  const Process process = Join(proxy_.address(), 60s);
  proxy_.Cut(true);
  const auto start = Clock::now();
  EXPECT_TRUE(absl::IsUnavailable(process->Close(start + 100ms)));
  EXPECT_LT(SecondsSince(start), 5);
}

TEST_F(Group, ARefusedSessionTimeoutNamesTheBrokersSetting) {
  EXPECT_THAT(AwaitFailure(Must(OpenGroupMember(Brokers(), app_, 500ms))),
              HasSubstr("group.min.session.timeout.ms"));
}

TEST_F(Group, ATopicThatRetentionWouldEmptyIsRefused) {
  kafka_.CreateTopic(topic_, 1);
  EXPECT_THAT(OpenGroupMember(Brokers(), app_, kTimeout).status().ToString(),
              HasSubstr("cleanup.policy=compact"));
}

TEST_F(Group, ANewerFormatIsRefused) {
  const Process process = Join();
  stored::Presence presence;
  presence.set_format(1000);
  kafka_.Send(topic_, {{"newer.1", presence.SerializeAsString()}});
  EXPECT_THAT(AwaitFailure(process), HasSubstr("format 1000"));
}

TEST_F(Group, ADeletedTopicIsAFailure) {
  const Process process = Join();
  kafka_.DeleteTopic(topic_);
  EXPECT_THAT(AwaitFailure(process), HasSubstr(topic_ + " has been deleted"));
}

using GroupServerAway = Group;

TEST_F(GroupServerAway, TheFleetHealsAfterKafkaIsKilled) {
  const Process first = Join();
  const Process second = Join();
  {
    const Outage outage("kill", "kafka");
    Await("the lease's end", [&] { return !Sees(first, NameOf(first)); });
    first->Release(partition_);
  }
  Await("the whole fleet", [&] {
    return Sees(second, NameOf(second)) && Sees(second, NameOf(first)) &&
           SeatOf(second).tenure != 0 && SeatOf(first).member == NameOf(second);
  });
}

}  // namespace
}  // namespace piste::real
