#include "disk/merger.h"

#include <rocksdb/convenience.h>
#include <rocksdb/perf_level.h>

#include <algorithm>
#include <utility>

#include "disk/merge_policy.h"

namespace piste::disk {
namespace {

// More than this make a scan slow, even if no Get minds them.
constexpr size_t kMostRuns = 20;
// How much of the counts of reads and writes is left after each write.
constexpr double kDecay = 0.9;

Run RunOf(const rocksdb::LevelMetaData& level) {
  Run run{.bytes = level.size};
  for (const rocksdb::SstFileMetaData& file : level.files) {
    run.rows += file.num_entries;
    run.erasures += file.num_deletions;
  }
  return run;
}

// The oldest run has no filters.
uint64_t FilteredRows(std::span<const Run> runs) {
  uint64_t rows = 0;
  for (size_t i = 0; i + 1 < runs.size(); ++i) rows += runs[i].rows;
  return rows;
}

uint64_t MeanRowBytes(std::span<const Run> runs) {
  Run all;
  for (const Run& run : runs) {
    all.bytes += run.bytes;
    all.rows += run.rows;
  }
  return all.bytes / (all.rows + 1) + 1;
}

// Level 0 is not used, since RocksDB does not keep it as one run.
bool HasRoom(const std::vector<rocksdb::LevelMetaData>& levels) {
  return levels.empty() || levels.front().level > 1;
}

}  // namespace

Merger::Merger(rocksdb::DB& db, Shelves& shelves, const Tuning& tuning, OnFailure on_failure)
    : db_(db), shelves_(shelves), tuning_(tuning), on_failure_(std::move(on_failure)) {
  for (std::jthread& thread : threads_) thread = std::jthread([this] { Work(); });
}

bool Merger::AwaitRoom() {
  std::unique_lock lock(mutex_);
  if (!HasRoom(LevelsInUse())) changed_.notify_all();  // The last run may not have been reviewed.
  changed_.wait(lock, [&] { return stopped_ || HasRoom(LevelsInUse()); });
  return !stopped_;
}

void Merger::Review(uint64_t rows_written) {
  const std::lock_guard lock(mutex_);
  const uint64_t gets = gets_ - reviewed_gets_;
  reviewed_gets_ += gets;
  recent_gets_ = recent_gets_ * kDecay + static_cast<double>(gets);
  recent_rows_ = recent_rows_ * kDecay + static_cast<double>(rows_written);
  // Each new file leaves blocks there, which outlive it.
  if (recent_gets_ < 1) tuning_.EmptyBlockCache();
  changed_.notify_all();
}

void Merger::Stop() {
  const std::lock_guard lock(mutex_);
  if (std::exchange(stopped_, true)) return;
  rocksdb::CancelAllBackgroundWork(&db_, /*wait=*/false);
  changed_.notify_all();
}

void Merger::Work() {
  rocksdb::SetPerfLevel(rocksdb::PerfLevel::kDisable);
  rocksdb::CompactionOptions options;
  options.compression = rocksdb::kNoCompression;

  std::unique_lock lock(mutex_);
  while (!stopped_) {
    const std::optional<Merge> merge = Choose();
    if (!merge) {
      changed_.wait(lock);
      continue;
    }
    first_levels_.insert(merge->first_level);
    lock.unlock();
    options.output_file_size_limit = merge->file_bytes;
    const rocksdb::Status merged = db_.CompactFiles(options, merge->files, merge->output_level);
    if (merged.ok()) {
      shelves_.CountSwept(merge->swept_bytes);
    } else if (!merged.IsShutdownInProgress()) {
      on_failure_(merged);
    }
    lock.lock();
    first_levels_.erase(merge->first_level);
    changed_.notify_all();
  }
}

std::optional<Merger::Merge> Merger::Choose() {
  const std::vector<rocksdb::LevelMetaData> levels = LevelsInUse();
  const bool alone = first_levels_.empty();
  // Beside another merge, only newer runs can be merged.
  const int end_level = alone ? tuning_.database.num_levels : *first_levels_.begin();
  std::vector<Run> runs;
  for (const rocksdb::LevelMetaData& level : levels) {
    if (level.level < end_level) runs.push_back(RunOf(level));
  }

  const uint64_t wiped_bytes = shelves_.wiped_bytes();
  const bool crowded = runs.size() > kMostRuns || (alone && !HasRoom(levels));
  size_t count = RunsWorthMerging(runs, recent_gets_ / std::max(recent_rows_, 1.0), crowded);
  if (crowded && count == 0) count = runs.size();  // A lone run at the top has to move down.
  if (alone && (IsBloated(runs, wiped_bytes) || FilteredRows(runs) > tuning_.filtered_rows)) {
    count = runs.size();
  }
  if (count == 0) return std::nullopt;

  Merge merge{.first_level = levels.front().level,
              .output_level = (count < runs.size() ? levels[count].level : end_level) - 1,
              .file_bytes = tuning_.database.target_file_size_base,
              .swept_bytes = 0};
  if (count == levels.size()) {
    merge.swept_bytes = wiped_bytes;
  } else {
    const uint64_t row_bytes = MeanRowBytes(std::span(runs).first(count));
    merge.file_bytes = std::min(merge.file_bytes, row_bytes * tuning_.rows_per_filter);
  }
  for (const rocksdb::LevelMetaData& level : std::span(levels).first(count)) {
    for (const rocksdb::SstFileMetaData& file : level.files) merge.files.push_back(file.name);
  }
  return merge;
}

std::vector<rocksdb::LevelMetaData> Merger::LevelsInUse() {
  rocksdb::ColumnFamilyMetaData all;
  db_.GetColumnFamilyMetaData(&all);
  std::vector<rocksdb::LevelMetaData> levels;
  for (const rocksdb::LevelMetaData& level : all.levels) {
    if (!level.files.empty()) levels.push_back(level);
  }
  return levels;
}

}  // namespace piste::disk
