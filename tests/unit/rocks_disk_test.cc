// RocksDisk among other processes: sharing a folder, being killed, and keeping within bounds.
#include <rocksdb/cache.h>
#include <sys/resource.h>

#include <csignal>
#include <thread>

#include "disk/database.h"
#include "disk/locked_folder.h"
#include "unit/disk_user.h"
#include "unit/scratch_folder.h"

namespace piste::test {
namespace {

namespace fs = std::filesystem;
using disk::Entries;

constexpr uintmax_t kMiB = 1 << 20;

// The same `count` keys each time.
Changes Numbered(int count, const std::optional<std::string>& value) {
  Changes changes;
  for (int i = 0; i < count; ++i) changes[std::to_string(i)] = value;
  return changes;
}

class RocksDisk : public ::testing::Test {
 protected:
  ScratchFolder folder_;
};

TEST_F(RocksDisk, TwoInOneFolderKeepApart) {
  DiskUser first(folder_.path());
  ASSERT_OK(first.Write(*first.Open(), {{"a", "first"}}));
  DiskUser second(folder_.path());
  EXPECT_THAT(Scan(*second.Open()), IsEmpty());
  ASSERT_OK(second.Write(*second.Open({"p", 0}, engine::Disk::kWipe), {{"a", "second"}}));
  EXPECT_EQ(Get(*first.Open(), "a"), "first");
  EXPECT_EQ(Entries(folder_.path()), (std::vector{folder_ / "0", folder_ / "1"}));
}

TEST_F(RocksDisk, MemoryFollowsTheRowsAndNotTheWrites) {
  disk::Tuning tuning(1024 * kMiB);
  tuning.database.create_if_missing = true;
  const auto database = disk::Database::Open(folder_ / "db", tuning, {}).value();
  for (int write = 0; write < 20; ++write) {
    disk::Database::Change change{database->Find("p/0").value()};
    for (int i = 0; i < 1000; ++i) change.rows.Push({.key = std::to_string(i), .value = "v"});
    ASSERT_OK(database->Write({&change, 1}));
  }
  EXPECT_LT(tuning.block_cache->GetCapacity(), 4 * kMiB);
  // Nobody has read a row, so no block is worth keeping.
  EXPECT_LT(tuning.block_cache->GetUsage(), 32 << 10);
}

TEST_F(RocksDisk, ASuccessorPrefersItsPartitionsCacheAndLeavesAnothersAlone) {
  {
    DiskUser owner(folder_.path());
    owner.disk().Bequeath(
        {.processors = {{"p", 2}}, .copies = {{{"p", 0}, engine::Warmth::kWarm}}});
    ASSERT_OK(owner.Write(*owner.Open(), {}, "owned"));
    DiskUser(folder_.path()).Open().reset();
  }
  fs::last_write_time(Entries(folder_ / "0").at(0),
                      fs::file_time_type::clock::now() - std::chrono::hours(1));
  EXPECT_EQ(DiskUser(folder_.path(), 0).disk().Inheritance().size(), 1U);
  DiskUser stranger(folder_.path(), 1);
  EXPECT_EQ(stranger.Open()->mark(), "");
  DiskUser another(folder_.path(), 1);
  EXPECT_EQ(another.Open()->mark(), "");
}

TEST_F(RocksDisk, ASuccessorTakesTheFreeCacheThatWasWrittenLast) {
  {
    DiskUser older(folder_.path());
    ASSERT_OK(older.Write(*older.Open(), {}, "older"));
    DiskUser newer(folder_.path());
    ASSERT_OK(newer.Write(*newer.Open(), {}, "newer"));
  }
  fs::last_write_time(Entries(folder_ / "0").at(0),
                      fs::file_time_type::clock::now() - std::chrono::hours(1));
  DiskUser first(folder_.path());
  EXPECT_EQ(first.Open()->mark(), "newer");
  DiskUser second(folder_.path());
  EXPECT_EQ(second.Open()->mark(), "older");
}

TEST_F(RocksDisk, ItsFoldersArePrivateAndHoldNoLog) {
  DiskUser user(folder_ / "app");
  ASSERT_OK(user.Write(*user.Open(), {{"a", "1"}}));
  const fs::path database = Entries(folder_ / "app/0").at(0);
  for (const fs::path& folder : {folder_ / "app", folder_ / "app/0", database}) {
    EXPECT_EQ(fs::status(folder).permissions(), fs::perms::owner_all) << folder;
  }
  EXPECT_FALSE(fs::exists(database / "LOG"));
}

TEST_F(RocksDisk, DeletesNothingThroughALink) {
  folder_.Write("outside/precious.sst", "");
  folder_.Write("app/notes", "");
  fs::permissions(folder_ / "app", fs::perms::owner_all);
  fs::create_directory_symlink(folder_ / "outside", folder_ / "app/0");
  fs::create_directory(folder_ / "app/1");
  fs::create_directory_symlink(folder_ / "outside", folder_ / "app/1/v1-0123456789abcdef");
  DiskUser user(folder_ / "app");
  ASSERT_OK(user.Write(*user.Open(), {{"a", "1"}}));
  EXPECT_EQ(Entries(folder_ / "outside"), std::vector{folder_ / "outside/precious.sst"});
  EXPECT_TRUE(fs::exists(folder_ / "app/notes"));
}

TEST_F(RocksDisk, DeletesNothingOfTheUsersInANumberedFolder) {
  folder_.Write("app/2024/orders.csv", "");
  folder_.Write("app/2024/v1-backup/orders.csv", "");
  fs::permissions(folder_ / "app", fs::perms::owner_all);
  DiskUser user(folder_ / "app");
  ASSERT_OK(user.Write(*user.Open(), {{"a", "1"}}));
  EXPECT_TRUE(fs::exists(folder_ / "app/2024/orders.csv"));
  EXPECT_TRUE(fs::exists(folder_ / "app/2024/v1-backup/orders.csv"));
}

TEST_F(RocksDisk, AFolderThatCannotBeMadeFailsEachOpenUntilItCan) {
  folder_.Write("file", "");
  DiskUser user(folder_ / "file/app");
  const absl::Status refused = user.TryOpen().status();
  EXPECT_ERROR(refused, (folder_ / "file/app").string());
  EXPECT_ERROR(refused, "--state-dir");
  fs::remove(folder_ / "file");
  EXPECT_OK(user.TryOpen().status());
}

// To the writer, a limit on the size of files is a full disk.
class FullDisk {
 public:
  explicit FullDisk(rlim_t file_bytes) : handler_(signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &usual_);
    const rlimit limit{file_bytes, usual_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FullDisk() {
    setrlimit(RLIMIT_FSIZE, &usual_);
    signal(SIGXFSZ, handler_);
  }

 private:
  sighandler_t handler_;
  rlimit usual_{};
};

TEST_F(RocksDisk, AFullDiskFailsAWriteAndChangesNothing) {
  DiskUser user(folder_.path());
  ASSERT_OK(user.Write(*user.Open(), {{"a", "1"}}, "before"));
  const absl::Status failed = [&] {
    const FullDisk full(kMiB);
    return user.Write(*user.Open(), {{"a", "2"}, {"b", std::string(2 * kMiB, 'v')}}, "after");
  }();
  EXPECT_ERROR(failed, folder_.path().string());
  EXPECT_ERROR(failed, "Make room");
  EXPECT_EQ(user.Open()->mark(), "before");
  EXPECT_EQ(Scan(*user.Open()), (Rows{{"a", "1"}}));
  EXPECT_OK(user.Write(*user.Open(), {{"a", "3"}}));
}

TEST_F(RocksDisk, AFullDiskFailsAnOpen) {
  const absl::Status failed = [&] {
    const FullDisk full(0);
    return DiskUser(folder_.path()).TryOpen().status();
  }();
  EXPECT_ERROR(failed, "Make room");
  EXPECT_OK(DiskUser(folder_.path()).TryOpen().status());
}

TEST_F(RocksDisk, OverwrittenRowsLeaveTheDisk) {
  DiskUser user(folder_.path());
  const Changes four_mib = Numbered(1024, std::string(4096, 'v'));
  for (int i = 0; i < 18; ++i) ASSERT_OK(user.Write(*user.Open(), four_mib));
  EXPECT_TRUE(ShrinksBelow(folder_.path(), 30 * kMiB));
}

TEST_F(RocksDisk, ErasedRowsLeaveTheDisk) {
  DiskUser user(folder_.path());
  ASSERT_OK(user.Write(*user.Open(), Numbered(5000, std::string(4096, 'v'))));
  ASSERT_OK(user.Write(*user.Open(), Numbered(5000, std::nullopt)));
  EXPECT_TRUE(ShrinksBelow(folder_.path(), kMiB));
}

TEST_F(RocksDisk, WipedRowsLeaveTheDiskAndOthersStay) {
  DiskUser user(folder_.path());
  ASSERT_OK(user.Write(*user.Open({"p", 1}), {{"a", "before"}}));
  ASSERT_OK(user.Write(*user.Open(), Numbered(5000, std::string(4096, 'v'))));
  ASSERT_OK(user.Write(*user.Open({"p", 2}), {{"a", "after"}}));
  ASSERT_OK(user.Write(*user.Open({"p", 0}, engine::Disk::kWipe), {{"a", "anew"}}));
  EXPECT_TRUE(ShrinksBelow(folder_.path(), kMiB));
  EXPECT_EQ(Scan(*user.Open()), (Rows{{"a", "anew"}}));
  EXPECT_EQ(Get(*user.Open({"p", 1}), "a"), "before");
  EXPECT_EQ(Get(*user.Open({"p", 2}), "a"), "after");
}

TEST_F(RocksDisk, ThreadsAndFilesDoNotGrowWithPartitions) {
  DiskUser user(folder_.path());
  ASSERT_OK(user.Write(*user.Open(), {{"a", "1"}}));
  const size_t threads = Entries("/proc/self/task").size();
  const size_t files = Entries("/proc/self/fd").size();
  std::vector<DiskUser::Cache> caches;
  for (int number = 0; number < 256; ++number) {
    ASSERT_OK(user.Write(*caches.emplace_back(user.Open({"q", number})), {{"a", "1"}}));
  }
  EXPECT_LE(Entries("/proc/self/task").size(), threads);
  EXPECT_LE(Entries("/proc/self/fd").size(), files + 80);
}

constexpr int kRowsInEachWrite = 500;

// Each write sets all rows to its mark, which counts up.
void WriteUntilKilled(const fs::path& folder, int writes, std::chrono::microseconds more) {
  DiskUser user(folder);
  const DiskUser::Cache cache = user.Open();
  std::optional<std::jthread> killer;
  for (int mark = std::stoi("0" + cache->mark()) + 1;; ++mark) {
    const std::string text = std::to_string(mark);
    if (!user.Write(*cache, Numbered(kRowsInEachWrite, text), text).ok()) return;
    for (int i = 0; i < kRowsInEachWrite; ++i) Get(*cache, "0");  // So that merges pay.
    if (--writes != 0) continue;
    killer.emplace([more] {
      std::this_thread::sleep_for(more);
      raise(SIGKILL);
    });
  }
}

TEST(RocksDiskDeathTest, AfterSigkillTheRowsAreThoseOfTheMark) {
  // A mere fork would lack RocksDB's threads. So the child runs this test again from the top, and
  // must come to the same folder.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  constexpr char kFolderVariable[] = "PISTE_TEST_KILLED_IN";
  const bool is_child = std::getenv(kFolderVariable) != nullptr;
  std::optional<ScratchFolder> scratch;
  if (!is_child) setenv(kFolderVariable, scratch.emplace().path().c_str(), 1);
  const fs::path folder = std::getenv(kFolderVariable);

  int last_mark = 0;
  for (int round = 1; round <= 15; ++round) {
    EXPECT_EXIT(WriteUntilKilled(folder, round, std::chrono::microseconds(round * 371)),
                ::testing::KilledBySignal(SIGKILL), "");
    if (is_child) continue;
    DiskUser successor(folder);
    const DiskUser::Cache cache = successor.Open();
    const int mark = std::stoi("0" + cache->mark());
    EXPECT_GE(mark, last_mark + round) << "a write that was answered has been lost";
    Rows rows;
    Apply(Numbered(kRowsInEachWrite, cache->mark()), rows);
    EXPECT_EQ(Scan(*cache), rows);
    last_mark = mark;
  }
  unsetenv(kFolderVariable);
}

}  // namespace
}  // namespace piste::test
