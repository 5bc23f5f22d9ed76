#include "testing/memory_disk.h"

#include <array>
#include <utility>

namespace piste::testing {
namespace {

void Apply(state::RecordQueue& changes, MemoryFiles::Partition& stored) {
  for (std::array<state::Record, 1> room; !changes.empty(); changes.Pop(room)) {
    const state::Record& row = changes.Peek(room).front();
    if (state::IsNull(row.value)) {
      stored.rows.erase(std::string(row.key));
    } else {
      stored.rows[std::string(row.key)] = row.value;
    }
  }
}

}  // namespace

template <class Result>
engine::Reply<Result> MemoryDisk::Ask(std::function<Result()> request) {
  auto reply = engine::Reply<Result>::Pending();
  requests_.emplace_back([reply, request = std::move(request)] { reply.Give(request()); });
  return reply;
}

class MemoryDisk::MemoryCache final : public engine::Cache {
 public:
  MemoryCache(MemoryDisk& disk, engine::PartitionId partition)
      : disk_(disk), partition_(std::move(partition)), mark_(stored().mark) {}

  const std::string& mark() const override { return mark_; }

  absl::StatusOr<bool> Get(std::string_view key, std::string& value) override {
    ++disk_.files_.gets;
    if (stored().damaged) return Damage();
    const auto row = stored().rows.find(key);
    if (row == stored().rows.end()) return false;
    value = row->second;
    return true;
  }

  void Answer(std::span<state::RowQuery> queries) override {
    disk_.files_.gets_ahead += std::ssize(queries);
    for (std::string row; state::RowQuery & query : queries) {
      const absl::StatusOr<bool> found = Get(query.key, row);
      if (found.ok() && *found) query.Give(row);
      if (found.ok() && !*found) query.found = false;
    }
  }

  absl::Status Scan(std::string_view from, Visit visit) override {
    if (stored().damaged) return Damage();
    const auto& rows = stored().rows;
    for (auto row = rows.lower_bound(from); row != rows.end(); ++row) {
      ++disk_.files_.scanned_rows;
      if (!visit(row->first, row->second)) break;
    }
    return absl::OkStatus();
  }

  engine::Reply<> Write(state::RecordQueue rows, std::string mark) override {
    return disk_.Ask<absl::Status>([&files = disk_.files_, partition = partition_,
                                    rows = std::make_shared<state::RecordQueue>(std::move(rows)),
                                    mark = std::move(mark)] {
      if (files.unwritable) return absl::UnavailableError("the disk is full");
      Apply(*rows, files.partitions[partition]);
      files.partitions[partition].mark = mark;
      return absl::OkStatus();
    });
  }

 private:
  static absl::Status Damage() { return absl::DataLossError("the cache is damaged"); }
  MemoryFiles::Partition& stored() { return disk_.files_.partitions[partition_]; }

  MemoryDisk& disk_;
  const engine::PartitionId partition_;
  const std::string mark_;
};

void MemoryDisk::Advance() {
  requests_.front()();
  requests_.pop_front();
}

bool MemoryDisk::Settle() {
  const bool any = busy();
  while (busy()) Advance();
  return any;
}

engine::Reply<absl::StatusOr<std::unique_ptr<engine::Cache>>> MemoryDisk::Open(
    const engine::PartitionId& partition, Contents contents) {
  using Opened = absl::StatusOr<std::unique_ptr<engine::Cache>>;
  return Ask<Opened>([this, partition, contents]() -> Opened {
    if (files_.unopenable) return absl::UnavailableError("the disk cannot be opened");
    MemoryFiles::Partition& stored = files_.partitions[partition];
    if (contents == kWipe || stored.damaged) stored = {};
    return std::make_unique<MemoryCache>(*this, partition);
  });
}

}  // namespace piste::testing
