// The local cache on a real disk.
#include <fmt/core.h>

#include <filesystem>
#include <fstream>
#include <set>

#include "payments.pb.h"
#include "support/bank.h"
#include "unit/scratch_folder.h"

namespace piste::real {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;

class StateDir : public Bank {
 protected:
  // librdkafka logs where each read begins.
  Child LaunchHere(Flags flags = {}) const {
    flags.insert(flags.end(), {state_dir_, "--set=kafka.debug=topic"});
    return Launch(flags);
  }

  bool ReadWholeJournal(const Child& bank, int32_t partition) const {
    const std::string read =
        fmt::format("Start consuming {}.balances.journal [{}] at offset ", name_, partition);
    EXPECT_GT(bank.Count(read), 0);
    return bank.Count(read + "0") > 0;
  }

  // Files may vanish meanwhile.
  std::set<fs::path> RowFiles() const {
    std::set<fs::path> files;
    std::error_code error;
    for (fs::recursive_directory_iterator entry(folder_.path(), error), end; entry != end;
         entry.increment(error)) {
      if (entry->path().extension() == ".sst") files.insert(entry->path());
    }
    return files;
  }

  const test::ScratchFolder folder_;
  const std::string state_dir_ = "--state-dir=" + folder_.path().string();
};

TEST_F(StateDir, ARestartAfterSigkillReadsOnlyTheJournalsTail) {
  Child first = LaunchHere({"--partition=0", "--set=cache.interval=1ms"});
  std::set<fs::path> written;
  Await("some writes to the cache", [&] {
    kafka_.Send(input_, Payments(10, 0));
    written.merge(RowFiles());
    return written.size() > 6;
  });
  first.End(SIGKILL);
  EXPECT_TRUE(ReadWholeJournal(first, 0));

  kafka_.Send(input_, Payments(10, 0));
  Child second = LaunchHere({"--partition=0", "--until-end"});
  EXPECT_EQ(second.Wait(), 0);
  EXPECT_FALSE(ReadWholeJournal(second, 0));
  ExpectEachCountedOnce();
}

TEST_F(StateDir, ProcessesWithTheirOwnPartitionsFindTheirOwnCaches) {
  Child zero = Launch({state_dir_, "--partition=0"});
  Child one = Launch({state_dir_, "--partition=1"});
  Pay(100);
  ExpectEachCountedOnce();
  EXPECT_EQ(zero.End(SIGTERM), 0);
  EXPECT_EQ(one.End(SIGTERM), 0);
  for (const int32_t partition : {0, 1}) {
    Child next = LaunchHere({fmt::format("--partition={}", partition), "--until-end"});
    EXPECT_EQ(next.Wait(), 0);
    EXPECT_FALSE(ReadWholeJournal(next, partition));
  }
}

TEST_F(StateDir, TwoProcessesShareOneAndEachLeavesAWholeCache) {
  Child first = Launch({state_dir_, "--set=cache.interval=1ms"});
  AwaitRunning(first);
  Child second = Launch({state_dir_, "--set=cache.interval=1ms"});
  second.AwaitOutput("running in epoch");
  Pay(1000);
  ExpectEachCountedOnce();
  EXPECT_EQ(first.End(SIGTERM), 0);
  AwaitRunning(second);
  Pay(100);
  ExpectEachCountedOnce();

  Child third = LaunchHere();
  third.AwaitOutput("running in epoch");
  EXPECT_EQ(second.End(SIGTERM), 0);
  Pay(100);
  ExpectEachCountedOnce();
  EXPECT_FALSE(ReadWholeJournal(third, 0) || ReadWholeJournal(third, 1));
  EXPECT_EQ(first.Count(" warning ") + second.Count(" warning "), 0);
}

TEST_F(StateDir, CorruptFilesAreRebuiltFromTheJournal) {
  Pay(100);
  ASSERT_EQ(RunToEnd({state_dir_}), 0);
  ASSERT_FALSE(RowFiles().empty());
  for (const fs::path& file : RowFiles())
    std::fstream(file, std::ios::in | std::ios::out).seekp(8) << "not what was written";

  for (const bool corrupt : {true, false}) {
    Pay(100);
    Child bank = LaunchHere({"--until-end"});
    EXPECT_EQ(bank.Wait(), 0);
    EXPECT_EQ(bank.Count("damaged") > 0, corrupt);
    EXPECT_EQ(ReadWholeJournal(bank, 0), corrupt);
  }
  ExpectEachCountedOnce();
}

TEST_F(StateDir, DeletingItUnderARunningAppIsHarmless) {
  Child bank = Launch({state_dir_, "--set=cache.interval=1ms"});
  Pay(100);
  Await("a write to the cache", [&] { return !RowFiles().empty(); });
  Await("the deletion", [&] {
    std::error_code error;
    fs::remove_all(folder_ / name_, error);
    return !error;
  });
  Pay(100);
  ExpectEachCountedOnce();
  EXPECT_EQ(bank.End(SIGTERM), 0);
  Pay(100);
  EXPECT_EQ(RunToEnd({state_dir_}), 0);
  ExpectEachCountedOnce();
}

TEST_F(StateDir, AnUnwritableOneCostsAWarningUnlessTheCacheIsOff) {
  folder_.Write(name_, "a file in the folder's place");
  Pay(100);
  Child warned = Launch({state_dir_, "--until-end"});
  EXPECT_EQ(warned.Wait(), 0);
  EXPECT_EQ(warned.Count(" warning "), 1);
  EXPECT_THAT(warned.output(), HasSubstr("or set cache=off"));

  Pay(100);
  Child quiet = Launch({state_dir_, "--until-end", "--set=cache=off"});
  EXPECT_EQ(quiet.Wait(), 0);
  EXPECT_EQ(quiet.Count(" warning "), 0);
  ExpectEachCountedOnce();
}

TEST_F(StateDir, StateThatIsLargerThanMemorySpills) {
  constexpr int kAccounts = 80'000;  // Their names come to 160 MB.
  constexpr int kEveryNth = 40;
  examples::Payment payment;
  payment.set_cents(1);
  const auto pay = [&](int step) {
    std::vector<Message> messages;
    for (int account = 0; account < kAccounts; account += step) {
      messages.push_back({fmt::format("{:.<2000}", account), payment.SerializeAsString(),
                          account / kEveryNth % kPartitions});
    }
    kafka_.Send(input_, messages);
  };
  Child bank = Launch({state_dir_, "--set=memory=96MiB"}, kLeanSanitizer);
  AwaitRunning(bank);
  const size_t idle = bank.PeakMemoryMiB();
  pay(1);
  pay(kEveryNth);

  int paid_twice = 0;
  for (const Message& message : kafka_.Read(output_, kAccounts + kAccounts / kEveryNth)) {
    examples::Balance balance;
    ASSERT_TRUE(balance.ParseFromString(message.value.value()));
    paid_twice += balance.count() == 2 ? 1 : 0;
  }
  EXPECT_EQ(paid_twice, kAccounts / kEveryNth);
  EXPECT_LT(bank.PeakMemoryMiB() - idle, 96 * kSanitizerOverhead);
  EXPECT_EQ(bank.End(SIGTERM), 0);
  EXPECT_EQ(bank.Count(" warning "), 0);
  kafka_.DeleteTopic(input_);
}

}  // namespace
}  // namespace piste::real
