#include "unit/disk_user.h"

#include <algorithm>
#include <chrono>
#include <random>
#include <stdexcept>
#include <thread>
#include <utility>
#include <vector>

#include "disk/locked_folder.h"
#include "disk/rocks_disk.h"
#include "errors.h"

namespace piste::test {
namespace {

constexpr size_t kMemoryBytes = size_t{4} << 20;

template <class T>
T OrThrow(absl::StatusOr<T> result) {
  if (!result.ok()) throw std::runtime_error(Cause(result.status()));
  return *std::move(result);
}

}  // namespace

DiskUser::DiskUser(testing::MemoryFiles& files) {
  auto disk = std::make_unique<testing::MemoryDisk>(files);
  await_ = [&disk = *disk](const auto& ready) {
    while (!ready()) disk.Advance();
  };
  disk_ = std::move(disk);
}

DiskUser::DiskUser(const std::filesystem::path& folder, std::optional<int32_t> only_partition) {
  const auto report = [this](engine::Severity, const std::string& message) {
    const std::lock_guard lock(mutex_);
    warnings_.push_back(message);
  };
  const auto wake = [this] {
    const std::lock_guard lock(mutex_);
    woken_.notify_all();
  };
  await_ = [this](const auto& ready) {
    std::unique_lock lock(mutex_);
    while (!ready()) {
      if (woken_.wait_for(lock, std::chrono::seconds(60)) == std::cv_status::timeout) {
        throw std::runtime_error("the disk did not wake us");
      }
    }
  };
  const auto may_run = [only_partition](const engine::PartitionId& partition) {
    return only_partition.value_or(partition.number) == partition.number;
  };
  disk_ = std::make_unique<disk::RocksDisk>(folder, kMemoryBytes, may_run, report, wake);
}

Lines DiskUser::warnings() {
  const std::lock_guard lock(mutex_);
  return warnings_;
}

absl::StatusOr<DiskUser::Cache> DiskUser::TryOpen(const engine::PartitionId& partition,
                                                  engine::Disk::Contents contents) {
  return Await(disk_->Open(partition, contents));
}

DiskUser::Cache DiskUser::Open(const engine::PartitionId& partition,
                               engine::Disk::Contents contents) {
  return OrThrow(TryOpen(partition, contents));
}

absl::Status DiskUser::Write(engine::Cache& cache, const Changes& changes,
                             const std::string& mark) {
  return Await(cache.Write(Shuffled(changes), mark));
}

state::RecordQueue Shuffled(const Changes& changes) {
  std::vector<state::Record> rows;
  for (const auto& [key, value] : changes) {
    rows.push_back({.key = key, .value = value ? *value : std::string_view()});
  }
  std::shuffle(rows.begin(), rows.end(), std::mt19937(rows.size()));
  state::RecordQueue queue;
  for (const state::Record& row : rows) queue.Push(row);
  return queue;
}

void Apply(const Changes& changes, Rows& rows) {
  for (const auto& [key, value] : changes) {
    if (value) {
      rows[key] = *value;
    } else {
      rows.erase(key);
    }
  }
}

absl::StatusOr<Rows> TryScan(engine::Cache& cache) {
  Rows rows;
  PISTE_RETURN_IF_ERROR(cache.Scan("", [&](std::string_view key, std::string_view value) {
    EXPECT_TRUE(rows.empty() || rows.rbegin()->first < key) << "out of order: " << key;
    rows.emplace_hint(rows.end(), key, value);
    return true;
  }));
  return rows;
}

Rows Scan(engine::Cache& cache) { return OrThrow(TryScan(cache)); }

std::optional<std::string> Get(engine::Cache& cache, const std::string& key) {
  std::string value = "left over";
  if (OrThrow(cache.Get(key, value))) return value;
  return std::nullopt;
}

bool ShrinksBelow(const std::filesystem::path& folder, uintmax_t limit) {
  const std::filesystem::path database = disk::Entries(folder / "0").at(0);
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  for (; std::chrono::steady_clock::now() < deadline; std::this_thread::yield()) {
    uintmax_t bytes = 0;
    for (const std::filesystem::path& file : disk::Entries(database)) {
      std::error_code gone;
      if (const uintmax_t size = file_size(file, gone); !gone) bytes += size;
    }
    if (bytes < limit) return true;
  }
  return false;
}

}  // namespace piste::test
