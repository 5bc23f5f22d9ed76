// Whatever happens to RocksDisk's files, no read gives a wrong row.
#include <fstream>
#include <functional>
#include <random>

#include "disk/locked_folder.h"
#include "unit/disk_user.h"
#include "unit/scratch_folder.h"

namespace piste::test {
namespace {

namespace fs = std::filesystem;
using disk::Entries;

void FlipBit(const fs::path& path, uintmax_t bit) {
  std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
  const auto offset = static_cast<std::streamoff>(bit / 8);
  const int byte = file.seekg(offset).get();
  file.seekp(offset).put(static_cast<char>(byte ^ (1 << bit % 8)));
}

class DiskDamage : public ::testing::Test {
 protected:
  // Leaves a cache of several runs, which overwrite and erase each other's rows.
  void Fill(int keys, size_t value_bytes) {
    DiskUser user(folder_.path());
    Rows rows;
    for (int step = 1; step <= 3; ++step) {
      Changes changes;
      for (int key = 0; key < keys; key += step) {
        changes[std::to_string(key)] = std::string(value_bytes, static_cast<char>('a' + step));
        if (key % 5 == step) changes[std::to_string(key)].reset();
      }
      Apply(changes, rows);
      ASSERT_OK(user.Write(*user.Open(), changes, std::to_string(step)));
      rows_at_[std::to_string(step)] = rows;
    }
  }

  fs::path database() const { return Entries(folder_ / "0").at(0); }

  std::vector<fs::path> Files(const std::string& extension = "") const {
    std::vector<fs::path> files = Entries(database());
    std::erase_if(files, [&](const fs::path& file) {
      return fs::file_size(file) == 0 || !file.string().ends_with(extension);
    });
    return files;
  }

  // Each read must give the rows of the mark, or fail. Gives whether none failed.
  bool ReadsRightly(engine::Cache& cache, bool by_scan) {
    const Rows& rows = rows_at_.at(cache.mark());
    absl::Status status;
    if (by_scan) {
      const absl::StatusOr<Rows> scanned = TryScan(cache);
      status = scanned.status();
      EXPECT_TRUE(!scanned.ok() || *scanned == rows);
    }
    std::vector<state::RowQuery> queries(by_scan ? 0 : 300);
    for (size_t i = 0; i < queries.size(); ++i) queries[i].key = std::to_string(i);
    cache.Answer(std::span(queries).first(queries.size() / 2));
    for (auto& [key, answer, value] : queries) {
      const auto row = rows.find(key);
      const absl::StatusOr<bool> found = answer ? *answer : cache.Get(key, value);
      status.Update(found.status());
      EXPECT_TRUE(!found.ok() || (row == rows.end() ? !*found : *found && value == row->second));
    }
    EXPECT_TRUE(status.ok() || absl::IsDataLoss(status)) << status;
    return status.ok();
  }

  // Starts a process on a damaged copy of the files. Gives whether it noticed.
  bool Survives(const fs::path& file, const std::function<void(const fs::path&)>& damage) {
    SCOPED_TRACE(file.filename());
    const ScratchFolder copy;
    fs::copy(folder_.path(), copy.path(), fs::copy_options::recursive);
    damage(copy / file.lexically_relative(folder_.path()));
    DiskUser user(copy.path());
    by_scan_ = !by_scan_;
    if (!ReadsRightly(*user.Open(), by_scan_)) {
      EXPECT_EQ(user.Open()->mark(), "");
      EXPECT_THAT(Scan(*user.Open()), IsEmpty());
    }
    return !user.warnings().empty();
  }

  ScratchFolder folder_;
  std::map<std::string, Rows> rows_at_ = {{"", {}}};
  bool by_scan_ = false;
};

TEST_F(DiskDamage, AFileIsMissingCutShortOrGarbage) {
  Fill(300, 40);
  for (const fs::path& file : Files()) {
    const uintmax_t size = fs::file_size(file);
    const bool noticed[] = {
        Survives(file, [](const fs::path& path) { fs::remove(path); }),
        Survives(file, [](const fs::path& path) { fs::resize_file(path, 0); }),
        Survives(file, [&](const fs::path& path) { fs::resize_file(path, size / 2); }),
        Survives(file, [&](const fs::path& path) { fs::resize_file(path, size - 1); }),
        Survives(file, [&](const fs::path& path) { std::ofstream(path) << std::string(size, 0); }),
        Survives(file, [&](const fs::path& path) { std::ofstream(path) << std::string(size, 9); })};
    if (file.extension() == ".sst") {
      EXPECT_THAT(noticed, ::testing::Each(true)) << file;
    }
  }
}

TEST_F(DiskDamage, ABitIsFlipped) {
  Fill(300, 40);
  std::mt19937 random(1);
  int noticed = 0;
  for (const fs::path& file : Files()) {
    const uintmax_t bits = 8 * fs::file_size(file);
    for (int i = 0; i < 24; ++i) {
      // Half of them are near the end, where a run's index, filter and footer are.
      const uintmax_t bit = bits - 1 - random() % (i < 12 ? bits : std::min<uintmax_t>(bits, 8000));
      SCOPED_TRACE(bit);
      noticed += Survives(file, [&](const fs::path& path) { FlipBit(path, bit); }) ? 1 : 0;
    }
  }
  EXPECT_GT(noticed, 50);
}

TEST_F(DiskDamage, AFooterGivesAHugeSize) {
  Fill(300, 40);
  for (int from_end = 52; from_end > 48; --from_end) {
    EXPECT_TRUE(Survives(Files(".sst").front(), [&](const fs::path& path) {
      std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
      file.seekp(-from_end, std::ios::end) << "\xff\xff\xff\xff\xff\xff\xff\x01";
    }));
  }
}

TEST_F(DiskDamage, AScanNoticesDamageWhereOneFileOfARunLeadsToTheNext) {
  Fill(300, 40'000);
  {
    // Wiping another partition makes the runs merge, into several files.
    DiskUser user(folder_.path());
    ASSERT_OK(user.Write(*user.Open({"p", 1}), {{"big", std::string(60 << 20, 'v')}}));
    user.Open({"p", 1}, engine::Disk::kWipe);
    ASSERT_TRUE(ShrinksBelow(folder_.path(), 12 << 20));
  }
  ASSERT_GE(Files(".sst").size(), 3);
  for (const fs::path& file : Files(".sst")) {
    by_scan_ = false;
    EXPECT_TRUE(Survives(file, [](const fs::path& path) { FlipBit(path, 200); }));
  }
}

TEST_F(DiskDamage, AfterAFailedReadOldCachesTakeNoWritesAndNewOnesDo) {
  Fill(300, 40);
  FlipBit(Files(".sst").front(), 8 * 6000);
  DiskUser user(folder_.path());
  const DiskUser::Cache bystander = user.Open({"p", 1});
  EXPECT_ERROR(TryScan(*user.Open()).status(), "is damaged");
  EXPECT_ERROR(user.Write(*bystander, {{"a", "1"}}), "is damaged");

  ASSERT_OK(user.Write(*user.Open(), {{"a", "2"}}));
  EXPECT_EQ(Scan(*user.Open()), (Rows{{"a", "2"}}));
  EXPECT_THAT(user.warnings(), ::testing::ElementsAre(HasSubstr(folder_.path())));
  EXPECT_EQ(Entries(folder_ / "0").size(), 1);
}

TEST_F(DiskDamage, AfterAFailedReadTheNextStartIsEmpty) {
  Fill(300, 40);
  FlipBit(Files(".sst").front(), 8 * 6000);
  ASSERT_FALSE(TryScan(*DiskUser(folder_.path()).Open()).ok());
  EXPECT_EQ(DiskUser(folder_.path()).Open()->mark(), "");
}

TEST_F(DiskDamage, TheFolderIsDeletedAndANewcomerTakesItsPlace) {
  Fill(300, 40);
  DiskUser user(folder_.path());
  DiskUser::Cache cache = user.Open();
  fs::remove_all(folder_.path());
  DiskUser newcomer(folder_.path());
  ASSERT_OK(newcomer.Write(*newcomer.Open(), {{"a", "newcomer"}}));

  ReadsRightly(*cache, /*by_scan=*/true);
  EXPECT_ERROR(user.Write(*cache, {{"a", "lost"}}), "deleted");
  cache.reset();
  ASSERT_OK(user.Write(*user.Open(), {{"a", "again"}}));
  EXPECT_EQ(Scan(*user.Open()), (Rows{{"a", "again"}}));
  ASSERT_OK(newcomer.Write(*newcomer.Open(), {{"b", ""}}));
  EXPECT_EQ(Scan(*newcomer.Open()), (Rows{{"a", "newcomer"}, {"b", ""}}));
}

}  // namespace
}  // namespace piste::test
