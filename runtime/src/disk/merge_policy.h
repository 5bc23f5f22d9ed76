// When to merge which of a database's sorted runs. Each write adds a run.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace piste::disk {

struct Run {
  uint64_t bytes = 0;
  uint64_t rows = 0;  // With the erasures.
  uint64_t erasures = 0;
};

// Whether so much of the disk may hold dead rows that all runs should be merged. In both functions
// the newest run comes first.
bool IsBloated(std::span<const Run> runs, uint64_t wiped_bytes);

// How many of the newest runs to merge for speed: none, or at least two. A Get looks into one run
// after another, so runs are merged once that has cost as much as merging them would. If the runs
// are `crowded`, it gives the best merge even if none pays.
size_t RunsWorthMerging(std::span<const Run> runs, double gets_per_row_written, bool crowded);

}  // namespace piste::disk
