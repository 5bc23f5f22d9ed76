#include "disk/rocks_disk.h"

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "disk/database.h"
#include "disk/sorted_rows.h"
#include "disk/store.h"
#include "errors.h"

namespace piste::disk {

struct RocksDisk::PendingWrite {
  std::shared_ptr<Database> database;
  Database::Change change;
  engine::Reply<> reply;
};

class RocksDisk::RocksCache final : public engine::Cache {
 public:
  RocksCache(RocksDisk& disk, std::shared_ptr<Database> database, Database::Partition partition)
      : disk_(disk),
        database_(std::move(database)),
        partition_(std::move(partition)),
        key_(PrefixOf(partition_.shelf)) {}

  const std::string& mark() const override { return partition_.mark; }

  absl::StatusOr<bool> Get(std::string_view key, std::string& value) override {
    key_.resize(kShelfBytes);
    return database_->Get(key_.append(key), value);
  }

  void Answer(std::span<state::RowQuery> queries) override {
    disk_.readers_.Share(queries, [&](std::span<state::RowQuery> some) {
      database_->Answer(partition_.shelf, some);
    });
  }

  absl::Status Scan(std::string_view from, Visit visit) override {
    return database_->Scan(PrefixOf(partition_.shelf).append(from), PrefixOf(partition_.shelf + 1),
                           visit);
  }

  engine::Reply<> Write(state::RecordQueue rows, std::string mark) override {
    auto reply = engine::Reply<>::Pending();
    if (rows.bytes() > SortedRows::kMaxBytes) {
      reply.Give(absl::InvalidArgumentError("a write to the cache may hold at most 1 GiB"));
      disk_.lane_.Post(disk_.wake_);
      return reply;
    }
    disk_.writes_->Add({database_,
                        {{partition_.name, partition_.shelf, std::move(mark)}, std::move(rows)},
                        reply});
    disk_.lane_.Post([&disk = disk_] { disk.WriteGathered(); });
    return reply;
  }

 private:
  RocksDisk& disk_;
  const std::shared_ptr<Database> database_;
  const Database::Partition partition_;
  std::string key_;
};

RocksDisk::RocksDisk(std::filesystem::path folder, size_t memory_bytes,
                     std::function<bool(const engine::PartitionId&)> may_run, engine::Report report,
                     std::function<void()> wake)
    : wake_(std::move(wake)),
      store_(std::make_unique<Store>(std::move(folder), memory_bytes, std::move(may_run),
                                     std::move(report), stop_.get_token())),
      writes_(std::make_unique<Gathering<PendingWrite>>()) {
  std::packaged_task inherit([this] { return store_->Inheritance(); });
  inheritance_ = inherit.get_future();
  lane_.Post(std::move(inherit));
  // It gets ready while the app connects. The first Open meets any error again.
  lane_.Post([this] { store_->Sound().IgnoreError(); });
}

RocksDisk::~RocksDisk() { stop_.request_stop(); }

engine::Reply<absl::StatusOr<std::unique_ptr<engine::Cache>>> RocksDisk::Open(
    const engine::PartitionId& partition, Contents contents) {
  auto reply = engine::Reply<absl::StatusOr<std::unique_ptr<engine::Cache>>>::Pending();
  lane_.Post([this, reply, name = partition.ToString(), contents] {
    auto cache = OpenNow(name, contents);
    // Damage that this very call has met is replaced by the next.
    if (absl::IsDataLoss(cache.status())) cache = OpenNow(name, contents);
    reply.Give(std::move(cache));
    wake_();
  });
  return reply;
}

void RocksDisk::Bequeath(const engine::Member& self) {
  lane_.Post([this, json = engine::EncodeMember(self)] { store_->Bequeath(json); });
  const std::lock_guard lock(mutex_);
  bequest_ = self.Copied();
}

std::set<engine::PartitionId> RocksDisk::Inheritance() {
  const std::lock_guard lock(mutex_);
  return bequest_ ? *bequest_ : inheritance_.get();
}

absl::StatusOr<std::unique_ptr<engine::Cache>> RocksDisk::OpenNow(const std::string& partition,
                                                                  Contents contents) {
  const absl::StatusOr<std::shared_ptr<Database>> database = store_->Sound();
  PISTE_RETURN_IF_ERROR(database.status());
  if (contents == kWipe) PISTE_RETURN_IF_ERROR((*database)->Wipe(partition));
  absl::StatusOr<Database::Partition> found = (*database)->Find(partition);
  PISTE_RETURN_IF_ERROR(found.status());
  return std::make_unique<RocksCache>(*this, *database, *std::move(found));
}

void RocksDisk::WriteGathered() {
  struct Batch {
    std::vector<Database::Change> changes;
    std::vector<engine::Reply<>> replies;
  };
  // Some caches may still be on a database that has been given up.
  std::map<std::shared_ptr<Database>, Batch> batches;
  for (PendingWrite& write : writes_->TakeAll()) {
    Batch& batch = batches[write.database];
    batch.changes.push_back(std::move(write.change));
    batch.replies.push_back(write.reply);
  }
  for (auto& [database, batch] : batches) {
    const absl::Status written = database->Write(batch.changes);
    for (const engine::Reply<>& reply : batch.replies) reply.Give(written);
    wake_();
  }
}

}  // namespace piste::disk
