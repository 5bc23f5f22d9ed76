#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <stop_token>

#include "disk/readers.h"
#include "engine/plan.h"
#include "engine/ports/disk.h"
#include "lane.h"

namespace piste::disk {

class Store;

// The engine's disk on one RocksDB, in a numbered subfolder of `folder` that no other RocksDisk
// uses meanwhile. RocksDB keeps within `memory_bytes`. Writes that wait together become one file.
class RocksDisk : public engine::Disk {
 public:
  // Neither blocks nor fails. It leaves to others a subfolder that has no partition which the
  // process `may_run`. `wake` is called after replies are given, from another thread.
  RocksDisk(std::filesystem::path folder, size_t memory_bytes,
            std::function<bool(const engine::PartitionId&)> may_run, engine::Report report,
            std::function<void()> wake);
  // Requests that have not begun get no reply.
  ~RocksDisk() override;

  engine::Reply<absl::StatusOr<std::unique_ptr<engine::Cache>>> Open(
      const engine::PartitionId& partition, Contents contents) override;
  void Bequeath(const engine::Member& self) override;
  std::set<engine::PartitionId> Inheritance() override;

 private:
  class RocksCache;
  struct PendingWrite;

  absl::StatusOr<std::unique_ptr<engine::Cache>> OpenNow(const std::string& partition,
                                                         Contents contents);
  void WriteGathered();

  const std::function<void()> wake_;
  std::stop_source stop_;
  // Only the lane uses it.
  const std::unique_ptr<Store> store_;
  const std::unique_ptr<Gathering<PendingWrite>> writes_;
  std::shared_future<std::set<engine::PartitionId>> inheritance_;
  std::mutex mutex_;  // For the next.
  std::optional<std::set<engine::PartitionId>> bequest_;
  Readers readers_;
  Lane lane_;
};

}  // namespace piste::disk
