#pragma once

#include <absl/status/statusor.h>

#include <condition_variable>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "engine/ports/disk.h"
#include "testing/memory_disk.h"
#include "unit/assertions.h"

namespace piste::test {

using Rows = std::map<std::string, std::string>;
// A row without a value is erased.
using Changes = std::map<std::string, std::optional<std::string>>;

// A process with a disk of either kind, whose calls wait for their replies.
class DiskUser {
 public:
  using Cache = std::unique_ptr<engine::Cache>;

  explicit DiskUser(testing::MemoryFiles& files);
  explicit DiskUser(const std::filesystem::path& folder,
                    std::optional<int32_t> only_partition = {});

  engine::Disk& disk() { return *disk_; }
  Lines warnings();

  template <class Result>
  Result Await(engine::Reply<Result> reply) {
    await_([&] { return reply.ready(); });
    return reply.Take();
  }

  absl::StatusOr<Cache> TryOpen(const engine::PartitionId& partition = {"p", 0},
                                engine::Disk::Contents contents = engine::Disk::kKeep);
  // Throws if it fails.
  Cache Open(const engine::PartitionId& partition = {"p", 0},
             engine::Disk::Contents contents = engine::Disk::kKeep);
  absl::Status Write(engine::Cache& cache, const Changes& changes, const std::string& mark = "m");

 private:
  std::mutex mutex_;
  std::condition_variable woken_;
  Lines warnings_;
  std::function<void(const std::function<bool()>& ready)> await_;
  std::unique_ptr<engine::Disk> disk_;
};

// The rows are not in the order of their keys.
state::RecordQueue Shuffled(const Changes& changes);
void Apply(const Changes& changes, Rows& rows);

absl::StatusOr<Rows> TryScan(engine::Cache& cache);
// These two throw if they fail.
Rows Scan(engine::Cache& cache);
std::optional<std::string> Get(engine::Cache& cache, const std::string& key);

// Waits for merges to bring the first database in a RocksDisk's folder below a size.
bool ShrinksBelow(const std::filesystem::path& folder, uintmax_t limit);

}  // namespace piste::test
