#pragma once

#include <memory>
#include <string>
#include <utility>

#include "engine/worker.h"
#include "testing/memory_disk.h"
#include "testing/memory_log.h"
#include "testing/memory_ownership.h"
#include "testing/memory_pool.h"

namespace piste::testing {

// The real engine on the in-memory adapters. Destroying it is a crash.
struct MemoryProcess {
  struct Turn final : engine::Onlooker {
    void OnTurn(const engine::Slot* next) override { slot = next; }
    const engine::Slot* slot = nullptr;
  };

  // No other process may have had its `name`. Without `files` it has no local cache.
  MemoryProcess(const engine::Plan& plan, const std::string& name,
                std::unique_ptr<MemoryLog> own_log, MemoryZooKeeper& zookeeper,
                engine::Report report, MemoryFiles* files = nullptr)
      : log(std::move(own_log)),
        ownership(zookeeper, name),
        disk(files != nullptr ? std::make_unique<MemoryDisk>(*files) : nullptr),
        crew(plan, ownership, disk.get(), name, 0, [] {}),
        worker({plan, *log, ownership, disk.get(), calls, crew, counters,
                [name, count = 0]() mutable { return name + "-" + std::to_string(++count); },
                std::move(report), [this] { return log->now_ms(); }, turn},
               0) {}

  // Steps the worker and answers it, until nothing more can happen at this time. The worker handles
  // no more records once it has kept `record_limit`, and with `only`, none of another slot.
  void Settle(engine::Time now, uint64_t record_limit = UINT64_MAX,
              const engine::Slot* only = nullptr);
  // A record that is replayed to undo a later one counts once.
  uint64_t records_kept() const { return counters.records - counters.undone_records; }

  std::unique_ptr<MemoryLog> log;
  MemoryOwnership ownership;
  std::unique_ptr<MemoryDisk> disk;
  MemoryPool calls;
  engine::Crew crew;
  engine::Counters counters;
  Turn turn;
  engine::Worker worker;
};

enum class Stamps { kLeftOut, kKept };

// What the next call to a processor's instance would see of one Table or Value, encoded: the
// state of the running instance if `process` has one, or else what is committed.
absl::StatusOr<std::map<std::string, std::string>> ReadState(
    const MemoryKafka& kafka, const MemoryProcess* process, const engine::Stream& stream,
    int32_t partition, const std::string& name, Stamps stamps = Stamps::kLeftOut);

}  // namespace piste::testing
