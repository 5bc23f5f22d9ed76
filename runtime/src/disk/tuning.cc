#include "disk/tuning.h"

#include <rocksdb/filter_policy.h>
#include <rocksdb/table.h>

#include <algorithm>
#include <cstdarg>
#include <memory>
#include <utility>

#include "disk/file_access.h"

namespace piste::disk {
namespace {

constexpr size_t kKiB = size_t{1} << 10;
constexpr size_t kMiB = size_t{1} << 20;
constexpr size_t kLeastMemory = 2 * kMiB;
constexpr int kFilterBitsPerRow = 10;

class SilentLog final : public rocksdb::Logger {
 public:
  SilentLog() : Logger(rocksdb::InfoLogLevel::HEADER_LEVEL) {}

  void Logv(const char*, va_list) override {}
  void Logv(rocksdb::InfoLogLevel, const char*, va_list) override {}
};

std::shared_ptr<rocksdb::Cache> BlockCache(size_t bytes) {
  rocksdb::LRUCacheOptions cache;
  cache.capacity = bytes;
  cache.num_shard_bits = bytes < 16 * kMiB ? 0 : 3;
  // Rows that are used often are in the tables already, so indexes and filters come first.
  cache.high_pri_pool_ratio = 0.95;
  return rocksdb::NewLRUCache(cache);
}

rocksdb::BlockBasedTableOptions TableOptions(std::shared_ptr<rocksdb::Cache> block_cache) {
  rocksdb::BlockBasedTableOptions table;
  table.block_cache = std::move(block_cache);
  table.cache_index_and_filter_blocks = true;
  table.index_type = rocksdb::BlockBasedTableOptions::kTwoLevelIndexSearch;
  // A Get asks a filter in each run, which takes several times as long if they are partitioned.
  table.partition_filters = false;
  table.metadata_block_size = 2 * kKiB;
  table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(kFilterBitsPerRow));
  table.optimize_filters_for_memory = true;
  table.index_block_restart_interval = 4;
  // A distribution's build computes CRC32C without the processor's help.
  table.checksum = rocksdb::kXXH3;
  return table;
}

rocksdb::Options DatabaseOptions(size_t memory_bytes) {
  rocksdb::Options options;
  options.env = FileAccess();
  options.info_log = std::make_shared<SilentLog>();
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  options.compression = rocksdb::kNoCompression;
  // The oldest run has most of the rows, and its filters would not fit in memory.
  options.optimize_filters_for_hits = true;

  // Each level holds one run, and Merger says which to merge.
  options.compaction_style = rocksdb::kCompactionStyleNone;
  options.disable_auto_compactions = true;
  options.level_compaction_dynamic_level_bytes = false;
  options.num_levels = 40;
  // A file's index stays in memory until all of it is written.
  options.target_file_size_base = std::clamp(memory_bytes, 2 * kMiB, 256 * kMiB);
  options.writable_file_max_buffer_size = std::clamp(memory_bytes / 128, 64 * kKiB, 256 * kKiB);
  // For each run in a merge. The kernel reads further ahead.
  options.compaction_readahead_size = std::clamp(memory_bytes / 512, 16 * kKiB, 64 * kKiB);
  // No row goes through a memtable.
  options.write_buffer_size = 64 * kKiB;

  // The kernel may then read ahead where reads lie close, which warms a cold cache sooner.
  options.advise_random_on_open = false;
  options.max_open_files = 256;
  options.table_cache_numshardbits = 0;
  options.max_file_opening_threads = 1;
  options.max_manifest_file_size = kMiB;
  options.allow_fallocate = false;
  return options;
}

}  // namespace

Tuning::Tuning(size_t memory_bytes) {
  memory_bytes = std::max(memory_bytes, kLeastMemory);
  // The rest is for open files, for the three that may be being written, and for the allocator.
  most_block_bytes = memory_bytes / 2;
  block_cache = BlockCache(most_block_bytes);
  database = DatabaseOptions(memory_bytes);
  database.table_factory.reset(rocksdb::NewBlockBasedTableFactory(TableOptions(block_cache)));
  read_and_keep.ignore_range_deletions = true;  // See key_space.h.
  read_once = read_and_keep;
  read_once.fill_cache = false;
  filtered_rows = most_block_bytes / 2 * 8 / kFilterBitsPerRow;
  rows_per_filter = memory_bytes / 256;
}

void Tuning::FitBlockCache(uint64_t live_bytes) const {
  block_cache->SetCapacity(std::min<uint64_t>(most_block_bytes, kLeastMemory + live_bytes));
}

void Tuning::EmptyBlockCache() const { block_cache->EraseUnRefEntries(); }

}  // namespace piste::disk
