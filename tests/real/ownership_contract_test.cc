// What the engine may count on from engine::Ownership, on every back end alike.
#include <gtest/gtest.h>

#include <algorithm>
#include <memory>
#include <string>

#include "support/await.h"
#include "support/cluster.h"
#include "support/group_member.h"
#include "support/proxy.h"
#include "testing/memory_ownership.h"
#include "zookeeper/ephemeral_ownership.h"

namespace piste::real {
namespace {

using engine::Fleet;
using engine::Member;
using engine::Ownership;
using engine::PartitionId;
using engine::RemoteOwnership;
using engine::Seat;

// Two processes of one app, and what can happen to them.
class Rivals {
 public:
  virtual ~Rivals() = default;

  virtual Ownership& first() = 0;
  virtual Ownership& second() = 0;
  // Lets time pass, and gives it.
  virtual engine::Time Pump() = 0;
  virtual void CutOffFirst(bool cut) = 0;
  virtual void CloseFirst() = 0;
};

// The first reaches the servers through a proxy.
class RemoteRivals final : public Rivals {
 public:
  using Open = std::unique_ptr<RemoteOwnership> (*)(const std::string& servers,
                                                    const std::string& app);

  RemoteRivals(const std::string& servers, Open open)
      : proxy_(servers), first_(open(proxy_.address(), app_)), second_(open(servers, app_)) {}

  Ownership& first() override { return *first_; }
  Ownership& second() override { return *second_; }
  engine::Time Pump() override { return Clock::now(); }
  void CutOffFirst(bool cut) override { proxy_.Cut(cut); }
  void CloseFirst() override { Must(first_->Close(Clock::now() + kLongestWait)); }

 private:
  const std::string app_ = UniqueName();
  Proxy proxy_;
  std::unique_ptr<RemoteOwnership> first_;
  std::unique_ptr<RemoteOwnership> second_;
};

class MemoryRivals final : public Rivals {
 public:
  Ownership& first() override { return first_; }
  Ownership& second() override { return second_; }
  engine::Time Pump() override {
    now_ += std::chrono::milliseconds(500);
    server_.ExpireSilentSessions(now_);
    if (!cut_) first_.Sync(now_);
    second_.Sync(now_);
    return now_;
  }
  void CutOffFirst(bool cut) override { cut_ = cut; }
  void CloseFirst() override {
    cut_ = true;
    server_.EndSession(first_.session());
  }

 private:
  testing::MemoryZooKeeper server_;
  testing::MemoryOwnership first_{server_, "the first"};
  testing::MemoryOwnership second_{server_, "the second"};
  engine::Time now_;
  bool cut_ = false;
};

std::unique_ptr<RemoteOwnership> OpenZooKeeper(const std::string& servers, const std::string& app) {
  return Must(zookeeper::EphemeralOwnership::Open(
      {servers, std::chrono::seconds(2)}, app, [](engine::Severity, const std::string&) {}, [] {}));
}

std::unique_ptr<RemoteOwnership> OpenKafka(const std::string& servers, const std::string& app) {
  return Must(OpenGroupMember(servers, app, std::chrono::seconds(2)));
}

std::unique_ptr<Rivals> MakeRivals(const std::string& back_end) {
  if (back_end == "Kafka") return std::make_unique<RemoteRivals>(Brokers(), OpenKafka);
  if (back_end == "ZooKeeper")
    return std::make_unique<RemoteRivals>(ZooKeeperServers(), OpenZooKeeper);
  return std::make_unique<MemoryRivals>();
}

constexpr int32_t kSeats = 256;

Member Contender(int32_t pid) {
  return {.host = "host", .pid = pid, .processors = {{"processor", kSeats}, {"other", 1}}};
}

std::string NameOf(Ownership& process) { return process.fleet()->self; }

// Each test begins with both in the fleet, and one seat won by the first.
class OwnershipContract : public ::testing::TestWithParam<std::string> {
 protected:
  OwnershipContract() {
    first_.Announce(Contender(1));
    second_.Announce(Contender(2));
    first_.Want(partition_);
    first_tenure_ = AwaitWin(first_);
    AwaitMember(first_, second_, Contender(2));
    AwaitMember(second_, first_, Contender(1));
    AwaitHolder(second_);
  }

  void PumpUntil(const std::string& what, absl::FunctionRef<bool()> condition) {
    Await(what, [&] {
      now_ = rivals_->Pump();
      return condition();
    });
  }

  static Seat SeatOf(Ownership& process, const PartitionId& partition) {
    const auto fleet = process.fleet();
    const auto* seats = &fleet->seats;
    return seats->contains(partition) ? seats->at(partition) : Seat();
  }

  uint64_t AwaitWin(Ownership& process) {
    PumpUntil("a win", [&] { return SeatOf(process, partition_).tenure != 0; });
    return SeatOf(process, partition_).tenure;
  }

  void AwaitHolder(Ownership& process) {
    PumpUntil("a holder", [&] { return !SeatOf(process, partition_).holder.empty(); });
    EXPECT_EQ(SeatOf(process, partition_).tenure, 0U);
  }

  void AwaitMember(Ownership& viewer, Ownership& process, const Member& member) {
    PumpUntil("a member", [&] {
      const auto fleet = viewer.fleet();
      const auto found = fleet->members.find(NameOf(process));
      return fleet->members.contains(fleet->self) && found != fleet->members.end() &&
             found->second == member;
    });
  }

  static void WantAll(Ownership& process) {
    for (int32_t number = 0; number < kSeats; ++number) process.Want({"processor", number});
  }

  static int64_t Wins(const Fleet& fleet) {
    return std::ranges::count_if(fleet.seats,
                                 [](const auto& seat) { return seat.second.tenure != 0; });
  }

  void LetFirstWinAll() {
    WantAll(first_);
    PumpUntil("all seats", [&] {
      return Wins(*first_.fleet()) == kSeats && second_.fleet()->seats.size() == kSeats;
    });
  }

  const PartitionId partition_{"processor", 0};
  const std::unique_ptr<Rivals> rivals_ = MakeRivals(GetParam());
  Ownership& first_ = rivals_->first();
  Ownership& second_ = rivals_->second();
  engine::Time now_;
  uint64_t first_tenure_;
};

TEST_P(OwnershipContract, TheLeaseIsRenewedWhileTheSeatsStayTheSame) {
  const auto seats = first_.fleet();
  const engine::Time lease_end = first_.lease_end();
  EXPECT_GT(lease_end, now_);
  PumpUntil("a renewal", [&] { return first_.lease_end() > lease_end; });
  EXPECT_EQ(first_.fleet(), seats);
}

TEST_P(OwnershipContract, OnlyTheSeatThatIsHeldIsWaitedFor) {
  second_.Want(partition_);
  AwaitHolder(second_);
  for (const PartitionId& free : {PartitionId{"processor", 1}, PartitionId{"other", 0}}) {
    second_.Want(free);
    PumpUntil("a free seat", [&] { return SeatOf(second_, free).tenure != 0; });
  }
  EXPECT_EQ(SeatOf(first_, partition_).tenure, first_tenure_);
}

TEST_P(OwnershipContract, AReleasedSeatPassesOnAndComesBackWithAnotherTenure) {
  second_.Want(partition_);
  AwaitHolder(second_);
  first_.Release(partition_);
  EXPECT_EQ(SeatOf(first_, partition_).tenure, 0U);
  AwaitWin(second_);
  EXPECT_EQ(SeatOf(second_, partition_).holder, "");

  first_.Want(partition_);
  AwaitHolder(first_);
  second_.Release(partition_);
  EXPECT_NE(AwaitWin(first_), first_tenure_);
}

TEST_P(OwnershipContract, ASeatThatIsReleasedAndWantedAtOnceHasAnotherTenure) {
  first_.Release(partition_);
  first_.Want(partition_);
  EXPECT_NE(AwaitWin(first_), first_tenure_);
}

TEST_P(OwnershipContract, SeatsNameTheirMembersAlsoToThoseWhoDoNotWantThem) {
  EXPECT_NE(NameOf(first_), NameOf(second_));
  EXPECT_EQ(SeatOf(first_, partition_).member, NameOf(first_));
  EXPECT_EQ(SeatOf(second_, partition_).member, NameOf(first_));
  first_.Release(partition_);
  PumpUntil("a free seat", [&] { return second_.fleet()->seats.empty(); });
}

TEST_P(OwnershipContract, OnlyTheSeatsOfAnnouncedProcessorsAreShown) {
  const PartitionId added{"added", 0};
  Member member = Contender(1);
  member.processors[added.processor] = 1;
  first_.Announce(member);
  first_.Want(added);
  first_.Want({"other", 0});
  PumpUntil("the other seat", [&] { return second_.fleet()->seats.contains({"other", 0}); });
  EXPECT_FALSE(second_.fleet()->seats.contains(added));

  member.pid = 2;
  second_.Announce(member);
  PumpUntil("the added seat", [&] { return SeatOf(second_, added).member == NameOf(first_); });
}

TEST_P(OwnershipContract, TheLastOfManyAnnouncementsStandsAndCostsNoSeat) {
  Member member = Contender(1);
  for (int32_t number = 0; number < kSeats; ++number) {
    member.copies[{"processor", number}] = engine::Warmth::kWarm;
    first_.Announce(member);
  }
  AwaitMember(second_, first_, member);
  AwaitMember(first_, first_, member);
  EXPECT_EQ(SeatOf(first_, partition_).tenure, first_tenure_);
}

TEST_P(OwnershipContract, AMemberAndItsSeatsVanishTogether) {
  LetFirstWinAll();
  const std::string name = NameOf(first_);
  rivals_->CloseFirst();
  PumpUntil("the member's end", [&] {
    const auto fleet = second_.fleet();
    EXPECT_EQ(fleet->seats.size(), fleet->members.contains(name) ? size_t{kSeats} : 0);
    return !fleet->members.contains(name);
  });
}

TEST_P(OwnershipContract, SeatsThatComeFreeTogetherAreWonTogether) {
  LetFirstWinAll();
  WantAll(second_);
  // Wishes take time to arrive. Once this later word has, they all have.
  second_.Announce(Contender(3));
  AwaitMember(first_, second_, Contender(3));
  rivals_->CloseFirst();
  int64_t wins = 0;
  PumpUntil("a win", [&] { return (wins = Wins(*second_.fleet())) > 0; });
  EXPECT_EQ(wins, kSeats);
}

TEST_P(OwnershipContract, TheLeaseEndsBeforeTheSessionAndTheLoserWaitsAgain) {
  second_.Want(partition_);
  AwaitHolder(second_);
  rivals_->CutOffFirst(true);
  AwaitWin(second_);
  EXPECT_LT(first_.lease_end(), now_);
  EXPECT_EQ(second_.fleet()->members.size(), 1U);

  rivals_->CutOffFirst(false);
  AwaitMember(second_, first_, Contender(1));
  AwaitHolder(first_);
  second_.Release(partition_);
  EXPECT_NE(AwaitWin(first_), first_tenure_);
  EXPECT_GT(first_.lease_end(), now_);
}

INSTANTIATE_TEST_SUITE_P(, OwnershipContract, ::testing::Values("ZooKeeper", "Kafka", "Memory"),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace piste::real
