// The rules of ownership=kafka, on a model of the topic and the group, under seeded faults.
#include "group/attendance.h"

#include <gtest/gtest.h>

#include <array>
#include <optional>
#include <random>
#include <string>
#include <vector>

namespace piste::group {
namespace {

using namespace std::chrono_literals;
using engine::Time;

constexpr auto kTimeout = 3s;
constexpr auto kTick = 100ms;
constexpr int32_t kSeats = 2;

struct Stored {
  std::string key;
  std::optional<std::string> value;
};

struct Process {
  explicit Process(const std::string& id) : id(id), attendance(id, kTimeout) {
    attendance.Announce({.processors = {{"processor", kSeats}}});
  }

  std::string id;
  Attendance attendance;
  Time frozen_until;
  // As the coordinator knows it.
  Time heard;
  bool joining = false;
  uint64_t stays = 0;
  bool listed = false;

  size_t read = 0;
  std::vector<Stored> sending;
  std::optional<std::optional<int64_t>> reply;
};

class World {
 public:
  explicit World(uint32_t seed) : random_(seed) {}

  void Step(bool faults) {
    now_ += kTick;
    faults_ = faults;
    rebalancing_ = faults && rebalancing_ != Chance(3);
    for (Process& process : processes_) {
      Coordinate(process);
      if (!process.sending.empty() && !Fault(50)) Land(process);
      if (Fault(2)) process.frozen_until = now_ + kTick * (random_() % 40);
      if (now_ >= process.frozen_until) Run(process);
    }
  }

  void WantAll() {
    for (Process& process : processes_) {
      for (int32_t seat = 0; seat < kSeats; ++seat) process.attendance.Want({"processor", seat});
    }
  }

  // Those that would call user code for the seat, frozen or not.
  int Holders(int32_t seat) {
    int holders = 0;
    for (Process& process : processes_) {
      engine::Fleet fleet = process.attendance.Look(now_);
      if (now_ < process.attendance.lease_end() && fleet.seats[{"processor", seat}].tenure != 0)
        ++holders;
    }
    return holders;
  }

  size_t records() const { return topic_.size(); }
  size_t Standing() const {
    std::map<std::string, bool> stands;
    for (const Stored& record : topic_) stands[record.key] = record.value.has_value();
    return std::ranges::count_if(stands, [](const auto& key) { return key.second; });
  }

 private:
  bool Chance(uint32_t percent) { return random_() % 100 < percent; }
  bool Fault(uint32_t percent) { return faults_ && Chance(percent); }

  // A member that waits for a rebalance is kept, whether or not it lives.
  void Coordinate(Process& process) {
    if (process.joining) process.heard = now_;
    process.joining &= rebalancing_;
    if (now_ >= process.heard + kTimeout) process.listed = false;
  }

  void Land(Process& process) {
    const bool fails = Fault(10);
    if (!fails || Chance(50))
      topic_.insert(topic_.end(), process.sending.begin(), process.sending.end());
    process.sending.clear();
    process.reply = fails ? std::nullopt : std::optional<int64_t>(topic_.size() - 1);
  }

  void Run(Process& process) {
    Attendance& attendance = process.attendance;
    if (!std::exchange(process.listed, true)) ++process.stays;
    process.heard = now_;
    process.joining = rebalancing_;
    Roll roll{.asked = now_, .stay = process.stays, .heard = now_};
    for (const Process& other : processes_) {
      if (other.listed) roll.processes.insert(other.id);
    }
    attendance.Hear(roll, rebalancing_);

    for (; process.read < topic_.size() && !Fault(15); ++process.read) {
      const auto& [key, value] = topic_[process.read];
      const engine::Record record{.key = key,
                                  .value = value ? *value : std::string_view(),
                                  .offset = static_cast<int64_t>(process.read)};
      ASSERT_TRUE(attendance.Read(record, now_).ok());
    }
    if (process.reply) attendance.Written(*std::exchange(process.reply, std::nullopt), now_);
    if (Fault(20)) attendance.Want({"processor", static_cast<int32_t>(random_() % kSeats)});
    if (Fault(5)) attendance.Release({"processor", static_cast<int32_t>(random_() % kSeats)});
    Send(attendance.Write(now_), process);
  }

  static void Send(engine::RecordQueue records, Process& process) {
    std::array<engine::Record, 1> room;
    for (; !records.empty(); records.Pop(records.Peek(room))) {
      const engine::Record record = records.Peek(room).front();
      Stored& stored = process.sending.emplace_back(Stored{std::string(record.key)});
      if (!engine::IsNull(record.value)) stored.value = record.value;
    }
  }

  std::mt19937 random_;
  Time now_{1h};
  bool faults_ = false;
  bool rebalancing_ = false;
  std::vector<Stored> topic_;
  std::array<Process, 3> processes_{Process("a"), Process("b"), Process("c")};
};

TEST(Attendance, NoSeatHasTwoLeasedHoldersAndAllSettlesWhenTheFaultsEnd) {
  for (uint32_t seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    World world(seed);
    for (int step = 0; step < 1000; ++step) {
      world.Step(true);
      for (int32_t seat = 0; seat < kSeats; ++seat) ASSERT_LE(world.Holders(seat), 1) << step;
    }
    world.WantAll();
    for (int step = 0; step < 100; ++step) world.Step(false);
    const size_t records = world.records();
    for (int step = 0; step < 100; ++step) world.Step(false);
    EXPECT_EQ(world.records(), records);
    EXPECT_EQ(world.Standing(), 3U);
    for (int32_t seat = 0; seat < kSeats; ++seat) ASSERT_EQ(world.Holders(seat), 1);
  }
}

}  // namespace
}  // namespace piste::group
