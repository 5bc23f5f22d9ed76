#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "admin/servers.h"
#include "testing/memory_log.h"
#include "testing/memory_ownership.h"

namespace piste::testing {

// A command's servers in memory. Each Wait takes one step of each request, so a test can end the
// command between any two. Destroying it is a crash.
class MemoryServers final : public admin::Servers {
 public:
  // `pass` lets the rest of the world act and some time go by, and gives the time. Its error ends
  // the command. No other process may have had the `name`.
  MemoryServers(MemoryKafka& kafka, MemoryZooKeeper& zookeeper, const std::string& name,
                std::function<absl::StatusOr<engine::Time>()> pass)
      : kafka_(kafka), name_(name), ownership_(zookeeper, name), pass_(std::move(pass)) {}

  uint64_t session() const { return ownership_.session(); }

  engine::Catalog& catalog() override { return kafka_; }
  absl::StatusOr<std::shared_ptr<engine::Log>> OpenLog(const engine::Plan& /*plan*/) override {
    return logs_.emplace_back(std::make_shared<MemoryLog>(kafka_, kafka::Partitioner::kMurmur2));
  }
  absl::StatusOr<engine::Ownership*> Join(const std::string& /*app*/) override {
    return &ownership_;
  }

  absl::Status Wait() override {
    const absl::StatusOr<engine::Time> now = pass_();
    if (!now.ok()) return now.status();
    now_ = *now;
    ownership_.Sync(now_);
    for (const std::shared_ptr<MemoryLog>& log : logs_) {
      for (const auto lane :
           {MemoryLog::kCommits, MemoryLog::kClaims, MemoryLog::kMeasures, MemoryLog::kOffsets}) {
        for (int step = 0; step < steps_per_wait && log->busy(lane); ++step) log->Advance(lane);
      }
      for (size_t inbox = 0; inbox < log->inboxes(); ++inbox) log->Fetch(inbox, SIZE_MAX);
    }
    return absl::OkStatus();
  }

  engine::Time now() override { return now_; }
  int64_t wall_ms() override { return kafka_.now_ms; }
  std::string UniqueId() override { return name_ + "-" + std::to_string(++ids_); }
  engine::Member self() override { return {.host = name_}; }

  absl::StatusOr<int64_t> OffsetAt(const TopicPartition& partition, int64_t time_ms) override {
    for (const StoredRecord& record : kafka_.Committed(partition)) {
      if (record.timestamp_ms >= time_ms) return record.offset;
    }
    return kafka_.StableOffset(partition);
  }
  absl::StatusOr<engine::Offsets> GroupOffsets(const std::string& group) override {
    return kafka_.group_offsets[group];
  }
  absl::StatusOr<int> CountGroupMembers(const std::string& /*group*/) override { return 0; }
  absl::Status DeleteGroup(const std::string& group) override {
    kafka_.group_offsets.erase(group);
    return Wait();
  }
  absl::Status DeleteTopic(const std::string& topic) override {
    kafka_.DeleteTopic(topic);
    return Wait();
  }

  int steps_per_wait = 1;

 private:
  MemoryKafka& kafka_;
  const std::string name_;
  MemoryOwnership ownership_;
  const std::function<absl::StatusOr<engine::Time>()> pass_;
  std::vector<std::shared_ptr<MemoryLog>> logs_;
  engine::Time now_;
  int ids_ = 0;
};

}  // namespace piste::testing
