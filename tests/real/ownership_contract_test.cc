// What the engine may count on from engine::Ownership, on ZooKeeper and in memory alike.
#include <gtest/gtest.h>

#include <array>
#include <memory>
#include <string>

#include "support/await.h"
#include "support/cluster.h"
#include "support/proxy.h"
#include "testing/memory_ownership.h"
#include "zookeeper/ephemeral_ownership.h"

namespace piste::real {
namespace {

using engine::Ownership;
using engine::PartitionId;
using engine::Seat;

// Two processes on one ZooKeeper, and what can happen to them.
class Rivals {
 public:
  virtual ~Rivals() = default;

  virtual Ownership& first() = 0;
  virtual Ownership& second() = 0;
  // Lets time pass, and gives it.
  virtual engine::Time Pump() = 0;
  virtual void CutOffFirst(bool cut) = 0;
  virtual void DeleteNode(const PartitionId& partition) = 0;
};

class RealRivals final : public Rivals {
 public:
  Ownership& first() override { return *first_; }
  Ownership& second() override { return *second_; }
  engine::Time Pump() override { return Clock::now(); }
  void CutOffFirst(bool cut) override { proxy_.Cut(cut); }
  void DeleteNode(const PartitionId& partition) override {
    Must(ConnectAsStranger()->Delete("/piste/" + app_ + "/" + partition.ToString()));
  }

 private:
  std::unique_ptr<Ownership> Open(const std::string& address) const {
    return Must(zookeeper::EphemeralOwnership::Open(
        {address, std::chrono::seconds(2)}, app_, [](engine::Severity, const std::string&) {},
        [] {}));
  }

  const std::string app_ = UniqueName();
  Proxy proxy_{ZooKeeperServers()};
  std::unique_ptr<Ownership> first_ = Open(proxy_.address());
  std::unique_ptr<Ownership> second_ = Open(ZooKeeperServers());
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
  void DeleteNode(const PartitionId& partition) override { server_.nodes.erase(partition); }

 private:
  testing::MemoryZooKeeper server_;
  testing::MemoryOwnership first_{server_, "the first"};
  testing::MemoryOwnership second_{server_, "the second"};
  engine::Time now_;
  bool cut_ = false;
};

std::unique_ptr<Rivals> MakeRivals(const std::string& kind) {
  if (kind == "Real") return std::make_unique<RealRivals>();
  return std::make_unique<MemoryRivals>();
}

class OwnershipContract : public ::testing::TestWithParam<std::string> {
 protected:
  OwnershipContract() {
    first_.Want(partition_);
    first_tenure_ = AwaitWin(first_);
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
  EXPECT_TRUE(first_.fleet()->seats.empty());
  AwaitWin(second_);
  EXPECT_EQ(SeatOf(second_, partition_).holder, "");

  first_.Want(partition_);
  AwaitHolder(first_);
  second_.Release(partition_);
  EXPECT_NE(AwaitWin(first_), first_tenure_);
}

TEST_P(OwnershipContract, ADeletedNodeIsWonAgainWithAnotherTenure) {
  rivals_->DeleteNode(partition_);
  PumpUntil("a change", [&] { return SeatOf(first_, partition_).tenure != first_tenure_; });
  EXPECT_NE(AwaitWin(first_), first_tenure_);
}

TEST_P(OwnershipContract, TheLeaseEndsBeforeTheSessionAndTheLoserWaitsAgain) {
  second_.Want(partition_);
  AwaitHolder(second_);
  rivals_->CutOffFirst(true);
  AwaitWin(second_);
  EXPECT_LT(first_.lease_end(), now_);

  rivals_->CutOffFirst(false);
  AwaitHolder(first_);
  second_.Release(partition_);
  EXPECT_NE(AwaitWin(first_), first_tenure_);
  EXPECT_GT(first_.lease_end(), now_);
}

INSTANTIATE_TEST_SUITE_P(, OwnershipContract, ::testing::Values("Real", "Memory"),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace piste::real
