#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "engine/ports/disk.h"

namespace piste::testing {

// What is on a MemoryDisk. It outlives a process, and a copy of it is a backup.
struct MemoryFiles {
  struct Partition {
    std::map<std::string, std::string, std::less<>> rows;
    std::string mark;
    // Reads fail, until an Open has replaced it by an empty one.
    bool damaged = false;
  };

  std::map<engine::PartitionId, Partition> partitions;
  std::set<engine::PartitionId> bequest;
  // Writes fail, and change nothing.
  bool unwritable = false;
  // Opens fail.
  bool unopenable = false;

  int64_t gets = 0;
  int64_t gets_ahead = 0;  // A part of those.
  int64_t scanned_rows = 0;
};

// The engine's disk on MemoryFiles. Nothing is opened or written until the owner says so, and
// requests that are pending when the disk is destroyed are lost, as in a crash.
class MemoryDisk : public engine::Disk {
 public:
  explicit MemoryDisk(MemoryFiles& files) : files_(files) {}

  bool busy() const { return !requests_.empty(); }
  // Carries out the first pending request.
  void Advance();
  // Carries out all of them. Gives whether there were any.
  bool Settle();

  engine::Reply<absl::StatusOr<std::unique_ptr<engine::Cache>>> Open(
      const engine::PartitionId& partition, Contents contents) override;
  void Bequeath(const engine::Member& self) override { files_.bequest = self.Copied(); }
  std::set<engine::PartitionId> Inheritance() override { return files_.bequest; }

 private:
  class MemoryCache;

  template <class Result>
  engine::Reply<Result> Ask(std::function<Result()> request);

  MemoryFiles& files_;
  std::deque<std::function<void()>> requests_;
};

}  // namespace piste::testing
