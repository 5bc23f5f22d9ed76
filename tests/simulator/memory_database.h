// A database in memory, and a DatabaseProcessor on it.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <utility>

#include <piste/piste.h>

#include "errors.h"

namespace piste::simulator {

struct MemoryDatabase {
  using Sums = std::map<std::string, int64_t>;
  struct Shard {
    int64_t epoch = -1;
    std::string position;
    Sums sums;
  };

  absl::Status Refuse() {
    ++refusals;
    return absl::AbortedError("the epoch is stale");
  }

  std::map<int32_t, Shard> shards;
  uint64_t refusals = 0;
  // Is told "Restore", "Process <offset>", "Flush" and, once that has written, "Flushed". An error
  // becomes the call's.
  std::function<absl::Status(const std::string&)> on_step = [](const std::string&) {
    return absl::OkStatus();
  };
};

// Publishes each key's running sum. Its Flush adds, so doing anything twice shows.
class DatabaseSums : public DatabaseProcessor<int64_t> {
 public:
  DatabaseSums(Topic<int64_t> output, MemoryDatabase* database)
      : output_(std::move(output)), database_(*database) {}

  absl::StatusOr<std::string> Restore(Partition& partition) override {
    PISTE_RETURN_IF_ERROR(database_.on_step("Restore"));
    MemoryDatabase::Shard& shard = database_.shards[partition.number()];
    if (shard.epoch > partition.epoch()) return database_.Refuse();
    shard.epoch = partition.epoch();
    return shard.position;
  }

  absl::Status Process(const int64_t& amount, Context& context) override {
    const std::string key(context.key());
    const MemoryDatabase::Sums& stored = database_.shards[context.partition()].sums;
    const int64_t sum = (added_[key] += amount) + (stored.contains(key) ? stored.at(key) : 0);
    PISTE_RETURN_IF_ERROR(context.Publish(output_, key, sum));
    return database_.on_step(fmt::format("Process {}", context.offset()));
  }

  absl::Status Flush(const Checkpoint& checkpoint) override {
    PISTE_RETURN_IF_ERROR(database_.on_step("Flush"));
    MemoryDatabase::Shard& shard = database_.shards[checkpoint.partition().number()];
    if (shard.epoch != checkpoint.partition().epoch()) return database_.Refuse();
    for (const auto& [key, amount] : added_) shard.sums[key] += amount;
    shard.position = checkpoint.position();
    PISTE_RETURN_IF_ERROR(database_.on_step("Flushed"));
    added_.clear();
    return absl::OkStatus();
  }

 private:
  Topic<int64_t> output_;
  MemoryDatabase& database_;
  MemoryDatabase::Sums added_;
};

}  // namespace piste::simulator
