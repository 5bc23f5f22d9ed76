// What ownership on ZooKeeper does beyond the contract: its nodes, and others' hands on them.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <utility>

#include "support/await.h"
#include "support/cluster.h"
#include "support/proxy.h"
#include "zookeeper/ephemeral_ownership.h"

namespace piste::real {
namespace {

using engine::Fleet;
using engine::PartitionId;
using ::testing::ElementsAre;
using ::testing::Key;
using zookeeper::EphemeralOwnership;

// More than fit in one batch of requests.
constexpr int32_t kPartitions = zookeeper::kMaxBatch + 100;

bool IsListed(const Fleet& fleet) { return fleet.members.contains(fleet.self); }

int64_t Wins(const Fleet& fleet) {
  return std::ranges::count_if(fleet.seats,
                               [](const auto& seat) { return seat.second.tenure != 0; });
}

class ZooKeeperOwnership : public ::testing::Test {
 protected:
  std::unique_ptr<EphemeralOwnership> Join(
      const std::string& address, std::function<void()> wake = [] {}) const {
    auto process = Must(EphemeralOwnership::Open(
        {address, std::chrono::seconds(3)}, app_, [](engine::Severity, const std::string&) {},
        std::move(wake)));
    process->Announce(member_);
    return process;
  }

  static Fleet AwaitFleet(EphemeralOwnership& process,
                          absl::FunctionRef<bool(const Fleet&)> condition) {
    std::shared_ptr<const Fleet> fleet;
    Await("the fleet", [&] { return condition(*(fleet = process.fleet())); });
    return *fleet;
  }

  uint64_t AwaitWin(EphemeralOwnership& process, uint64_t earlier = 0) const {
    const auto won = [&](const Fleet& fleet) {
      return Wins(fleet) == 1 && fleet.seats.at(partition_).tenure != earlier;
    };
    return AwaitFleet(process, won).seats.at(partition_).tenure;
  }

  const std::string app_ = UniqueName();
  const std::string members_ = "/piste/" + app_ + "/fleet.members/";
  const std::string seats_ = "/piste/" + app_ + "/processor/";
  const engine::Member member_{.host = "host", .processors = {{"processor", kPartitions}}};
  const PartitionId partition_{"processor", 0};
  const std::unique_ptr<zookeeper::Session> stranger_ = ConnectAsStranger();
  Proxy proxy_{ZooKeeperServers()};
};

TEST_F(ZooKeeperOwnership, DeletedNodesAreMadeAgain) {
  const auto process = Join(ZooKeeperServers());
  process->Want(partition_);
  const uint64_t tenure = AwaitWin(*process);
  const std::string node = members_ + process->fleet()->self;
  Must(stranger_->Delete(node));
  Must(stranger_->Delete(seats_ + "0"));
  AwaitWin(*process, tenure);
  EXPECT_EQ(Must(stranger_->Read(node)).data, engine::EncodeMember(member_));
}

TEST_F(ZooKeeperOwnership, ADeletedFolderIsMadeAgain) {
  const auto process = Join(ZooKeeperServers());
  AwaitFleet(*process, IsListed);
  Must(stranger_->Delete("/piste/" + app_ + "/processor"));
  process->Want(partition_);
  AwaitWin(*process);
  EXPECT_TRUE(process->failure().ok());
}

TEST_F(ZooKeeperOwnership, AnOlderBuildsSeatHasNoMemberAndStrayNodesAreIgnored) {
  Must(stranger_->CreateEphemeral(seats_ + "0", R"({"format":1,"host":"alpha","pid":7})"));
  for (const char* stray : {"01", "-1", "note"})
    Must(stranger_->CreateEphemeral(seats_ + stray, ""));
  Must(stranger_->CreateEphemeral(members_ + "5", "not JSON"));
  const Fleet fleet = AwaitFleet(*Join(ZooKeeperServers()), IsListed);
  EXPECT_THAT(fleet.members, ElementsAre(Key(fleet.self)));
  ASSERT_THAT(fleet.seats, ElementsAre(Key(partition_)));
  EXPECT_EQ(fleet.seats.at(partition_), engine::Seat{.holder = "process 7 on alpha"});
}

TEST_F(ZooKeeperOwnership, ManySeatsAreWonInOneFleetAndANewcomerIsListedOnceItSeesAll) {
  const auto process = Join(proxy_.address());
  // Nothing can be won before all is wanted.
  proxy_.Cut(true);
  AwaitFleet(*process, [](const Fleet& fleet) { return !IsListed(fleet); });
  for (int32_t number = 0; number < kPartitions; ++number) process->Want({"processor", number});
  proxy_.Cut(false);
  EXPECT_EQ(Wins(AwaitFleet(*process, Wins)), kPartitions);
  EXPECT_EQ(std::ssize(AwaitFleet(*Join(ZooKeeperServers()), IsListed).seats), kPartitions);
}

// Polling would miss a fleet that is shown only for a moment.
TEST_F(ZooKeeperOwnership, NoFleetThatIsEverShownHasPartOfADeadSession) {
  std::atomic<EphemeralOwnership*> checked = nullptr;
  std::atomic<int> torn = 0;
  const auto viewer = Join(ZooKeeperServers(), [&] {
    if (EphemeralOwnership* process = checked) {
      const auto fleet = process->fleet();
      if (!fleet->seats.empty() && std::ssize(fleet->seats) != kPartitions) ++torn;
    }
  });
  for (int round = 0; round < 3; ++round) {
    auto holder = Join(ZooKeeperServers());
    for (int32_t number = 0; number < kPartitions; ++number) holder->Want({"processor", number});
    AwaitFleet(*viewer, [](const Fleet& fleet) { return std::ssize(fleet.seats) == kPartitions; });
    checked = viewer.get();
    holder.reset();
    AwaitFleet(*viewer, [](const Fleet& fleet) { return fleet.seats.empty(); });
    checked = nullptr;
  }
  EXPECT_EQ(torn, 0);
}

TEST_F(ZooKeeperOwnership, AProcessIsNotListedWhileItsLeaseHasLapsed) {
  const auto process = Join(proxy_.address());
  AwaitFleet(*process, IsListed);
  proxy_.Cut(true);
  Await("the lease's end", [&] { return process->lease_end() < Clock::now(); });
  EXPECT_FALSE(IsListed(*process->fleet()));
  proxy_.Cut(false);
  AwaitFleet(*process, IsListed);
}

TEST_F(ZooKeeperOwnership, ALostReplyToADeleteDoesNotCostTheNextOwnerItsSeat) {
  const auto process = Join(proxy_.address());
  process->Want(partition_);
  AwaitWin(*process);
  const auto next = Join(ZooKeeperServers());
  next->Want(partition_);
  AwaitFleet(*next, IsListed);
  static constexpr std::string_view kDelete("\0\0\0\2", 4);
  proxy_.Trap([](std::string_view request) { return request.substr(4, 4) == kDelete; },
              Proxy::Fate::kLoseReply);
  process->Release(partition_);
  proxy_.AwaitCatch();
  const uint64_t tenure = AwaitWin(*next);
  AwaitFleet(*process, [&](const Fleet& fleet) { return fleet.seats.contains(partition_); });
  EXPECT_EQ(AwaitWin(*next), tenure);
}

TEST_F(ZooKeeperOwnership, EndlessAnnouncementsHoldUpNeitherSeatsNorTheLease) {
  const auto process = Join(ZooKeeperServers());
  const std::jthread announcer([&](const std::stop_token& stop) {
    for (engine::Member member = member_; !stop.stop_requested(); ++member.pid) {
      process->Announce(member);
      std::this_thread::yield();
    }
  });
  process->Want(partition_);
  AwaitWin(*process);
  const engine::Time lease_end = process->lease_end();
  Await("a renewal", [&] { return process->lease_end() > lease_end; });
  EXPECT_EQ(Wins(*process->fleet()), 1);
}

}  // namespace
}  // namespace piste::real
