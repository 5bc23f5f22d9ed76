#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>
#include <rocksdb/db.h>
#include <rocksdb/sst_file_writer.h>

#include <atomic>
#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>

#include "disk/key_space.h"
#include "disk/merger.h"
#include "disk/tuning.h"
#include "state/record_queue.h"
#include "state/row_source.h"

namespace piste::disk {

// One RocksDB, which holds the caches of all partitions. Any thread may read it, and one may do the
// rest. At the first sign of damage it is given up: it takes no more writes, and is never opened
// again.
class Database {
 public:
  struct Partition {
    std::string name;
    Shelf shelf = 0;
    std::string mark;
  };
  struct Change {
    Partition partition;
    state::RecordQueue rows;
  };

  // `stop` ends its merges, and a write that waits for them.
  static absl::StatusOr<std::shared_ptr<Database>> Open(const std::filesystem::path& folder,
                                                        Tuning tuning, const std::stop_token& stop);

  const std::filesystem::path& folder() const { return folder_; }
  // Why it has been given up, if it has.
  absl::Status Check();

  absl::StatusOr<Partition> Find(const std::string& partition);
  absl::Status Wipe(const std::string& partition);
  // All of them, or none. Their partitions differ.
  absl::Status Write(std::span<Change> changes);

  void Answer(Shelf shelf, std::span<state::RowQuery> queries);
  // These keys begin with their shelf's prefix. The keys that are visited do not.
  absl::StatusOr<bool> Get(std::string_view key, std::string& value);
  absl::Status Scan(std::string_view from, std::string_view end, state::RowSource::Visit visit);

 private:
  using Fill = absl::FunctionRef<rocksdb::Status(rocksdb::SstFileWriter&)>;

  Database(std::filesystem::path folder, Tuning tuning, std::shared_ptr<Shelves> shelves,
           std::unique_ptr<rocksdb::DB> db, const std::stop_token& stop);

  // Adds a run with the header, and with what `fill` puts after it. Gives its number of rows.
  absl::StatusOr<uint64_t> AddRun(Fill fill);
  absl::StatusOr<bool> Read(const rocksdb::ReadOptions& options, std::string_view key,
                            std::string& value);
  const rocksdb::ReadOptions& OptionsFor(size_t gets);
  absl::Status GiveUp(const absl::Status& reason);
  absl::Status ReadFailure(const rocksdb::Status& status);
  absl::Status WriteFailure(const rocksdb::Status& status);

  const std::filesystem::path folder_;
  const Tuning tuning_;
  const std::shared_ptr<Shelves> shelves_;
  const std::unique_ptr<rocksdb::DB> db_;
  std::atomic<uint64_t> reads_ = 0;
  std::mutex mutex_;
  absl::Status given_up_;
  Merger merger_;
  std::stop_callback<std::function<void()>> on_stop_;
};

}  // namespace piste::disk
