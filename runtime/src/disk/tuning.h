// How RocksDB is set up, and how its memory is shared out.
#pragma once

#include <rocksdb/options.h>

#include <cstddef>
#include <cstdint>

namespace piste::disk {

// Copies share their memory.
struct Tuning {
  explicit Tuning(size_t memory_bytes);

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
