// What engine/ports/disk.h promises, on RocksDB and in memory.
#include <random>
#include <vector>

#include "unit/disk_user.h"
#include "unit/scratch_folder.h"

namespace piste::test {
namespace {

using engine::Disk;
using namespace std::string_literals;

class DiskContract : public ::testing::TestWithParam<std::string> {
 protected:
  DiskContract() { Restart(); }

  void Restart() {
    cache_.reset();
    if (GetParam() == "Memory") {
      user_.emplace(files_);
    } else {
      user_.emplace(folder_.path());
    }
    cache_ = user_->Open();
  }

  void Reopen(Disk::Contents contents) {
    cache_.reset();
    cache_ = user_->Open({"p", 0}, contents);
  }

  absl::Status Write(const Changes& changes, const std::string& mark = "m") {
    return user_->Write(*cache_, changes, mark);
  }

  Lines KeysFrom(const std::string& from, size_t limit) {
    Lines keys;
    EXPECT_OK(cache_->Scan(from, [&](std::string_view key, std::string_view) {
      keys.emplace_back(key);
      return keys.size() < limit;
    }));
    return keys;
  }

  testing::MemoryFiles files_;
  ScratchFolder folder_;
  std::optional<DiskUser> user_;
  DiskUser::Cache cache_;
};

TEST_P(DiskContract, ANewCacheIsEmpty) {
  EXPECT_EQ(cache_->mark(), "");
  EXPECT_EQ(Get(*cache_, "a"), std::nullopt);
  EXPECT_THAT(Scan(*cache_), IsEmpty());
}

TEST_P(DiskContract, AnswersManyQueriesAtOnceButLeavesLargeRows) {
  Changes changes{{"large", std::string(state::RowQuery::kMostBytes + 1, 'x')}};
  std::vector<state::RowQuery> queries{{"large"}};
  for (int i = 0; i < 200; ++i) {
    if (i % 3 != 0) changes[std::to_string(i)] = std::string(i - 1, 'v');
    queries.push_back({std::to_string(i)});
  }
  ASSERT_OK(Write(changes));
  cache_->Answer(queries);

  EXPECT_EQ(queries[0].found, std::nullopt);
  for (int i = 0; i < 200; ++i) {
    EXPECT_EQ(queries[i + 1].found, i % 3 != 0) << i;
    EXPECT_EQ(queries[i + 1].value, changes[std::to_string(i)].value_or("")) << i;
  }
}

TEST_P(DiskContract, PutsOverwritesAndErases) {
  ASSERT_OK(Write({{"a", "1"}, {"b", "2"}, {"c", "3"}}));
  ASSERT_OK(Write({{"a", "4"}, {"b", std::nullopt}, {"empty", ""}, {"never", std::nullopt}}));
  EXPECT_EQ(Get(*cache_, "a"), "4");
  EXPECT_EQ(Get(*cache_, "b"), std::nullopt);
  EXPECT_EQ(Get(*cache_, "empty"), "");
  EXPECT_EQ(Scan(*cache_), (Rows{{"a", "4"}, {"c", "3"}, {"empty", ""}}));
}

TEST_P(DiskContract, TheMarkIsAsItWasAtTheOpening) {
  ASSERT_OK(Write({{"a", "1"}}, "first"));
  ASSERT_OK(Write({}, "sec\0nd"s));
  EXPECT_EQ(cache_->mark(), "");
  Restart();
  EXPECT_EQ(cache_->mark(), "sec\0nd"s);
  EXPECT_EQ(Scan(*cache_), (Rows{{"a", "1"}}));
}

TEST_P(DiskContract, ASuccessorLearnsOfTheLastCopies) {
  EXPECT_THAT(user_->disk().Inheritance(), IsEmpty());
  for (const int32_t number : {1, 2}) {
    user_->disk().Bequeath(
        {.processors = {{"p", 3}}, .copies = {{{"p", number}, engine::Warmth::kWarm}}});
  }
  const std::set<engine::PartitionId> last{{"p", 2}};
  EXPECT_EQ(user_->disk().Inheritance(), last);
  ASSERT_OK(Write({}));  // It comes after them.
  Restart();
  EXPECT_EQ(user_->disk().Inheritance(), last);
}

TEST_P(DiskContract, AScanStartsAtAKeyAndStopsWhenToldTo) {
  ASSERT_OK(Write({{"a", ""}, {"c", ""}, {"d", ""}, {"\xff", ""}}));
  EXPECT_EQ(KeysFrom("c", 9), (Lines{"c", "d", "\xff"}));
  EXPECT_EQ(KeysFrom("b", 2), (Lines{"c", "d"}));
  EXPECT_THAT(KeysFrom("\xff\xff", 9), IsEmpty());
}

TEST_P(DiskContract, KeysAndValuesAreAnyBytesOfAnyLength) {
  Changes changes = {{std::string(32 << 10, 'k'), std::string(3 << 20, 'v')}};
  for (size_t length = 1; length < 300; ++length) {
    changes[std::string(length, '\0')] = std::string(length, '\xff');
    changes[std::string(length, '\xff')] = std::string(length, '\0');
    changes[std::to_string(length)] = std::string(length, 'v');
  }
  ASSERT_OK(Write(changes));
  Rows rows;
  Apply(changes, rows);
  EXPECT_TRUE(Scan(*cache_) == rows);
}

TEST_P(DiskContract, AnOpenComesAfterEarlierWrites) {
  const engine::Reply<> written = cache_->Write(Shuffled({{"a", "1"}}), "late");
  Reopen(Disk::kKeep);
  EXPECT_TRUE(written.ready());
  EXPECT_EQ(cache_->mark(), "late");
  EXPECT_EQ(Get(*cache_, "a"), "1");
}

TEST_P(DiskContract, AWipeLastsAndTouchesOnePartition) {
  ASSERT_OK(user_->Write(*user_->Open({"p", 1}), {{"a", "other"}}));
  ASSERT_OK(Write({{"a", "1"}, {"b", "2"}}));
  Reopen(Disk::kWipe);
  EXPECT_EQ(cache_->mark(), "");
  EXPECT_EQ(Get(*cache_, "a"), std::nullopt);
  Restart();
  EXPECT_EQ(cache_->mark(), "");
  ASSERT_OK(Write({{"c", "3"}}));
  EXPECT_EQ(Scan(*cache_), (Rows{{"c", "3"}}));
  EXPECT_EQ(Scan(*user_->Open({"p", 1})), (Rows{{"a", "other"}}));
}

TEST_P(DiskContract, PartitionsThatWriteTogetherStayApart) {
  std::vector<engine::PartitionId> partitions;
  for (int number = 0; number < 150; ++number) {
    partitions.push_back({"q", number});
    partitions.push_back({"q1", number});
  }
  std::vector<engine::Reply<>> replies;
  {
    std::map<std::string, DiskUser::Cache> caches;
    for (const auto& partition : partitions) caches[partition.ToString()] = user_->Open(partition);
    for (const auto& [name, cache] : caches) {
      replies.push_back(cache->Write(Shuffled({{"key", name}, {name, ""}}), name));
    }
  }
  for (const engine::Reply<>& reply : replies) ASSERT_OK(user_->Await(reply));
  Restart();
  for (const engine::PartitionId& partition : partitions) {
    const DiskUser::Cache cache = user_->Open(partition);
    EXPECT_EQ(cache->mark(), partition.ToString());
    EXPECT_EQ(Scan(*cache), (Rows{{"key", cache->mark()}, {cache->mark(), ""}}));
  }
}

TEST_P(DiskContract, AgreesWithAMapThroughWritesWipesAndRestarts) {
  std::mt19937 random(1);
  const auto some_key = [&] { return "account-" + std::to_string(random() % 3000); };
  Rows rows;
  for (int step = 1; step <= 200; ++step) {
    Changes changes;
    for (size_t count = random() % 400; count > 0; --count) {
      changes[some_key()] = random() % 4 == 0 ? std::nullopt : std::optional(std::to_string(step));
    }
    ASSERT_OK(Write(changes));
    Apply(changes, rows);
    if (step % 70 == 0) {
      Reopen(Disk::kWipe);
      rows.clear();
    }
    if (step % 45 == 0) Restart();
    for (int count = 0; count < 100; ++count) {
      const std::string key = some_key();
      ASSERT_EQ(Get(*cache_, key), rows.contains(key) ? std::optional(rows[key]) : std::nullopt);
    }
    if (step % 10 == 0) {
      ASSERT_EQ(Scan(*cache_), rows);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, DiskContract, ::testing::Values("Memory", "Rocks"),
                         [](const auto& info) { return info.param; });

TEST(MemoryDisk, WritesOnlyWhenToldToAndFailsWhenToldTo) {
  testing::MemoryFiles files;
  DiskUser user(files);
  DiskUser::Cache cache = user.Open();
  const engine::Reply<> written = cache->Write(Shuffled({{"a", "1"}}), "m");
  EXPECT_EQ(Get(*cache, "a"), std::nullopt);
  ASSERT_OK(user.Await(written));

  files.unwritable = true;
  EXPECT_FALSE(user.Write(*cache, {{"a", "2"}}).ok());
  EXPECT_EQ(Scan(*cache), (Rows{{"a", "1"}}));
  EXPECT_EQ(files.gets, 1);
  EXPECT_EQ(files.scanned_rows, 1);

  files.partitions[{"p", 0}].damaged = true;
  EXPECT_TRUE(absl::IsDataLoss(TryScan(*cache).status()));
  cache.reset();
  EXPECT_THAT(Scan(*user.Open()), IsEmpty());

  files.unopenable = true;
  EXPECT_FALSE(user.TryOpen().ok());
}

}  // namespace
}  // namespace piste::test
