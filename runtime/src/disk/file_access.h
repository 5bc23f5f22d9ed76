#pragma once

#include <rocksdb/env.h>

namespace piste::disk {

// RocksDB's access to its files. It refuses a file whose footer is damaged.
//
// It does not wait for the disk. What a killed process wrote is safe
// with the kernel, and what a power cut loses is damage, which checksums find. So most files are
// merged away before they ever reach the disk.
rocksdb::Env* FileAccess();

}  // namespace piste::disk
