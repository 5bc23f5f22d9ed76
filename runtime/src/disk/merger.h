#pragma once

#include <rocksdb/db.h>

#include <array>
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "disk/key_space.h"
#include "disk/tuning.h"

namespace piste::disk {

// Merges a database's runs as merge_policy.h says. RocksDB's own policies know nothing of reads,
// and do not hold back a writer of whole files.
//
// All files begin with the header's key. So RocksDB puts each new one in the level just above the
// newest run, and a level is a run.
class Merger {
 public:
  using OnFailure = std::function<void(const rocksdb::Status&)>;

  Merger(rocksdb::DB& db, Shelves& shelves, const Tuning& tuning, OnFailure on_failure);
  ~Merger() { Stop(); }

  void CountGets(uint64_t gets) { gets_.fetch_add(gets, std::memory_order_relaxed); }
  // Blocks until there is a level for another run. Gives false if it has been stopped.
  bool AwaitRoom();
  // After a write or a wipe.
  void Review(uint64_t rows_written);
  // For good, and without waiting. Merges that are under way are given up.
  void Stop();

 private:
  struct Merge {
    std::vector<std::string> files;
    int first_level;
    int output_level;
    uint64_t file_bytes;
    uint64_t swept_bytes;
  };

  void Work();
  std::optional<Merge> Choose();
  std::vector<rocksdb::LevelMetaData> LevelsInUse();

  rocksdb::DB& db_;
  Shelves& shelves_;
  const Tuning& tuning_;
  const OnFailure on_failure_;
  std::atomic<uint64_t> gets_ = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  bool stopped_ = false;
  uint64_t reviewed_gets_ = 0;
  double recent_gets_ = 0;
  double recent_rows_ = 0;
  // Of the merges that are under way.
  std::set<int> first_levels_;
  // Two, so that new runs do not pile up during a long merge.
  std::array<std::jthread, 2> threads_;
};

}  // namespace piste::disk
