// How RocksDB is set up, and how its memory is shared out.
#pragma once

#include <rocksdb/cache.h>
#include <rocksdb/options.h>
#include <rocksdb/version.h>
#if ROCKSDB_MAJOR * 100 + ROCKSDB_MINOR >= 801
#include <rocksdb/advanced_cache.h>
#endif

#include <cstddef>
#include <cstdint>
#include <memory>

namespace piste::disk {

// Copies share their memory.
struct Tuning {
  explicit Tuning(size_t memory_bytes);

  // The blocks of files that have been merged away stay until they are pushed out. So the block
  // cache is held to the size of the live files, and Merger empties it while nobody reads rows.
  void FitBlockCache(uint64_t live_bytes) const;
  void EmptyBlockCache() const;

  size_t most_block_bytes;
  std::shared_ptr<rocksdb::Cache> block_cache;
  rocksdb::Options database;
  rocksdb::ReadOptions read_and_keep;
  // Leaves what it reads out of the block cache.
  rocksdb::ReadOptions read_once;
  // The block cache has room for the filters of this many rows.
  uint64_t filtered_rows;
  // A file's filter takes 8 bytes a row until all of the file is written.
  uint64_t rows_per_filter;
};

}  // namespace piste::disk
