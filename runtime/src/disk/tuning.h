// How RocksDB is set up.
#pragma once

#include <rocksdb/options.h>

#include <cstddef>

namespace piste::disk {

// Databases that are opened with copies of the result share its memory.
rocksdb::Options DatabaseOptions(size_t memory_bytes);

rocksdb::ReadOptions GetOptions();
rocksdb::ReadOptions ScanOptions();

}  // namespace piste::disk
