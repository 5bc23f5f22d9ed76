#include "disk/merge_policy.h"

#include <gtest/gtest.h>

#include <vector>

namespace piste::disk {
namespace {

constexpr Run kBatch{.bytes = 4 << 20, .rows = 150'000};
constexpr Run kBase{.bytes = 400 << 20, .rows = 15'000'000};

std::vector<Run> OnTheBase(size_t count, const Run& newer = kBatch) {
  std::vector<Run> runs(count, newer);
  runs.push_back(kBase);
  return runs;
}

TEST(MergePolicy, OnlyReadsOrACrowdMakeAMergeWorthwhile) {
  EXPECT_EQ(RunsWorthMerging(OnTheBase(8), 0, /*crowded=*/false), 0);
  EXPECT_EQ(RunsWorthMerging(OnTheBase(1), 1, /*crowded=*/false), 0);
  EXPECT_EQ(RunsWorthMerging(OnTheBase(8), 1, /*crowded=*/false), 8);
  EXPECT_EQ(RunsWorthMerging(OnTheBase(8), 0, /*crowded=*/true), 8);
  EXPECT_EQ(RunsWorthMerging(OnTheBase(8), 100, /*crowded=*/false), 9);
}

TEST(MergePolicy, OverwritingErasingAndWipingBloat) {
  EXPECT_FALSE(IsBloated({}, 0));
  EXPECT_FALSE(IsBloated(OnTheBase(2, kBase), 0));
  EXPECT_TRUE(IsBloated(OnTheBase(3, kBase), 0));
  EXPECT_TRUE(IsBloated(OnTheBase(1, {.bytes = 1, .rows = 12'000'000, .erasures = 12'000'000}), 0));
  EXPECT_FALSE(IsBloated(OnTheBase(0), kBase.bytes / 2));
  EXPECT_TRUE(IsBloated(OnTheBase(0), kBase.bytes));
}

}  // namespace
}  // namespace piste::disk
