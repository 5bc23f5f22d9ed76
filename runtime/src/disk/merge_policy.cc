#include "disk/merge_policy.h"

#include <algorithm>

namespace piste::disk {
namespace {

// The disk may hold this multiple of the live rows, and this much more.
constexpr double kMostBloat = 3;
constexpr double kSlackBytes = 16 << 20;

// Costs in nanoseconds. Only their ratios matter.
constexpr double kLookIntoRun = 300;
constexpr double kMergeRow = 200;
constexpr double kMergeByte = 1.5;
constexpr double kMergeAtAll = 1e6;

double Real(uint64_t count) { return static_cast<double>(count); }

}  // namespace

bool IsBloated(std::span<const Run> runs, uint64_t wiped_bytes) {
  if (runs.empty()) return false;
  // At worst, the newer runs only overwrite and erase the rows of the oldest.
  const Run& oldest = runs.back();
  const double row_bytes = Real(oldest.bytes) / std::max(Real(oldest.rows), 1.0);
  double all = Real(oldest.bytes);
  double live = all - Real(wiped_bytes);
  for (const Run& run : runs.first(runs.size() - 1)) {
    all += Real(run.bytes);
    live -= Real(run.erasures) * row_bytes;
  }
  return all > kMostBloat * std::max(live, 0.0) + kSlackBytes;
}

size_t RunsWorthMerging(std::span<const Run> runs, double gets_per_row_written, bool crowded) {
  size_t paying = 0;
  size_t best = 0;
  double best_yield = -1;
  double cost = kMergeAtAll;
  // A run's age is the number of rows written since, and each Get in that time had to pass it.
  double age = 0;
  double ages = 0;
  for (size_t count = 1; const Run& run : runs) {
    cost += Real(run.rows) * kMergeRow + Real(run.bytes) * kMergeByte;
    if (count > 1) {
      const double yield = ages * kLookIntoRun / cost;
      if (yield * gets_per_row_written >= 1) paying = count;
      if (yield > best_yield) {
        best = count;
        best_yield = yield;
      }
    }
    ages += age + Real(run.rows) / 2;
    age += Real(run.rows);
    ++count;
  }
  return paying == 0 && crowded ? best : paying;
}

}  // namespace piste::disk
