#include "disk/database.h"

#include <rocksdb/version.h>

#include <algorithm>
#include <system_error>
#include <utility>
#include <vector>

#include "disk/disk_errors.h"
#include "disk/sorted_rows.h"
#include "errors.h"

namespace piste::disk {
namespace {

namespace fs = std::filesystem;

// RocksDB cannot open a database without this file.
constexpr char kKeystone[] = "CURRENT";
constexpr char kNextRun[] = "next-run";
constexpr uint64_t kKeepEvery = 8;

rocksdb::Status OpenRocksDb(const rocksdb::Options& options, const fs::path& folder,
                            std::unique_ptr<rocksdb::DB>& db) {
#if ROCKSDB_MAJOR >= 10
  return rocksdb::DB::Open(options, folder, &db);
#else
  rocksdb::DB* opened = nullptr;
  rocksdb::Status status = rocksdb::DB::Open(options, folder, &opened);
  db.reset(opened);
  return status;
#endif
}

rocksdb::Status PutMarks(std::span<Database::Change> changes, rocksdb::SstFileWriter& file) {
  std::ranges::sort(changes, {}, [](const auto& change) { return change.partition.name; });
  for (const auto& [partition, rows] : changes) {
    auto status = file.Put(MarkKey(partition.name), PrefixOf(partition.shelf) + partition.mark);
    if (!status.ok()) return status;
  }
  return rocksdb::Status::OK();
}

rocksdb::Status PutRows(std::span<Database::Change> changes, rocksdb::SstFileWriter& file) {
  std::ranges::sort(changes, {}, [](const auto& change) { return change.partition.shelf; });
  for (Database::Change& change : changes) {
    const SortedRows rows(std::move(change.rows));
    std::string key = PrefixOf(change.partition.shelf);
    for (size_t i = 0; i < rows.size(); ++i) {
      const SortedRows::Row row = rows[i];
      key.resize(kShelfBytes + row.key.size());
      row.key.copy(key.data() + kShelfBytes, row.key.size());
      auto status = state::IsNull(row.value) ? file.Delete(key) : file.Put(key, row.value);
      if (!status.ok()) return status;
    }
  }
  return rocksdb::Status::OK();
}

}  // namespace

absl::StatusOr<std::shared_ptr<Database>> Database::Open(const fs::path& folder, Tuning tuning,
                                                         const std::stop_token& stop) {
  auto shelves = std::make_shared<Shelves>();
  tuning.database.compaction_filter_factory = shelves;
  std::unique_ptr<rocksdb::DB> db;
  rocksdb::Status status = OpenRocksDb(tuning.database, folder, db);
  if (status.ok()) status = shelves->Load(*db, tuning.read_once);
  if (!status.ok()) {
    return tuning.database.create_if_missing ? Unwritable(folder, status.ToString())
                                             : Damaged(folder, status.ToString());
  }
  return std::shared_ptr<Database>(
      new Database(folder, std::move(tuning), std::move(shelves), std::move(db), stop));
}

Database::Database(fs::path folder, Tuning tuning, std::shared_ptr<Shelves> shelves,
                   std::unique_ptr<rocksdb::DB> db, const std::stop_token& stop)
    : folder_(std::move(folder)),
      tuning_(std::move(tuning)),
      shelves_(std::move(shelves)),
      db_(std::move(db)),
      merger_(*db_, *shelves_, tuning_,
              [this](const rocksdb::Status& status) { WriteFailure(status).IgnoreError(); }),
      on_stop_(stop, [this] { merger_.Stop(); }) {}

absl::Status Database::Check() {
  if (std::error_code error; !fs::exists(folder_ / kKeystone, error)) {
    GiveUp(Damaged(folder_, "its files have been deleted")).IgnoreError();
  }
  const std::lock_guard lock(mutex_);
  return given_up_;
}

absl::StatusOr<Database::Partition> Database::Find(const std::string& partition) {
  std::string entry;
  const absl::StatusOr<bool> found = Read(tuning_.read_once, MarkKey(partition), entry);
  PISTE_RETURN_IF_ERROR(found.status());
  return Partition{partition, shelves_->Of(partition), *found ? entry.substr(kShelfBytes) : ""};
}

absl::Status Database::Wipe(const std::string& partition) {
  std::string entry;
  const absl::StatusOr<bool> found = Read(tuning_.read_once, MarkKey(partition), entry);
  if (!found.ok() || !*found) return found.status();

  const Shelf shelf = shelves_->Of(partition);
  const std::string begin = PrefixOf(shelf);
  const std::string end = PrefixOf(shelf + 1);
  const rocksdb::Range range(begin, end);
  uint64_t bytes = 0;
  db_->GetApproximateSizes(&range, 1, &bytes).PermitUncheckedError();

  PISTE_RETURN_IF_ERROR(
      AddRun([&](auto& file) { return file.Delete(MarkKey(partition)); }).status());
  shelves_->Wipe(partition, bytes);
  // The first run's header could not count the wiped bytes yet, and a restart must know of them.
  PISTE_RETURN_IF_ERROR(AddRun([](auto&) { return rocksdb::Status::OK(); }).status());
  merger_.Review(0);
  return absl::OkStatus();
}

absl::Status Database::Write(std::span<Change> changes) {
  const absl::StatusOr<uint64_t> rows = AddRun([&](rocksdb::SstFileWriter& file) {
    const rocksdb::Status status = PutMarks(changes, file);
    return status.ok() ? PutRows(changes, file) : status;
  });
  if (rows.ok()) merger_.Review(*rows);
  return rows.status();
}

absl::StatusOr<uint64_t> Database::AddRun(Fill fill) {
  const bool has_room = merger_.AwaitRoom();
  PISTE_RETURN_IF_ERROR(Check());
  if (!has_room) return absl::CancelledError("the cache is being closed");

  const fs::path path = folder_ / kNextRun;
  // After a crash this name may be a second link to a run, which must not be overwritten.
  std::error_code ignored;
  fs::remove(path, ignored);
  rocksdb::SstFileWriter file(rocksdb::EnvOptions(tuning_.database), tuning_.database,
                              /*column_family=*/nullptr,
                              /*invalidate_page_cache=*/false);
  rocksdb::ExternalSstFileInfo written;
  rocksdb::Status status = file.Open(path);
  if (status.ok()) status = file.Put(HeaderKey(), shelves_->Header());
  if (status.ok()) status = fill(file);
  if (status.ok()) status = file.Finish(&written);
  if (!status.ok()) {
    fs::remove(path, ignored);
    return Unwritable(folder_, status.ToString());
  }

  rocksdb::IngestExternalFileOptions ingestion;
  ingestion.move_files = true;
  ingestion.write_global_seqno = false;
  status = db_->IngestExternalFile({path}, ingestion);
  if (!status.ok()) return WriteFailure(status);
  if (uint64_t live = 0; db_->GetIntProperty(rocksdb::DB::Properties::kLiveSstFilesSize, &live))
    tuning_.FitBlockCache(live);
  return written.num_entries;
}

// Most blocks are not read again soon, and keeping one costs about as much as reading it. One that
// is read often, as an index is, soon has its turn.
const rocksdb::ReadOptions& Database::OptionsFor(size_t gets) {
  merger_.CountGets(gets);
  return ++reads_ % kKeepEvery == 0 ? tuning_.read_and_keep : tuning_.read_once;
}

void Database::Answer(Shelf shelf, std::span<state::RowQuery> queries) {
  const size_t count = queries.size();
  std::vector<std::string> keys(count, PrefixOf(shelf));
  for (size_t i = 0; i < count; ++i) keys[i] += queries[i].key;
  const std::vector<rocksdb::Slice> slices(keys.begin(), keys.end());
  std::vector<rocksdb::PinnableSlice> rows(count);
  std::vector<rocksdb::Status> statuses(count);
  db_->MultiGet(OptionsFor(count), db_->DefaultColumnFamily(), count, slices.data(), rows.data(),
                statuses.data());
  for (size_t i = 0; i < count; ++i) {
    if (statuses[i].ok()) queries[i].Give(rows[i].ToStringView());
    if (statuses[i].IsNotFound()) queries[i].found = false;
  }
}

absl::StatusOr<bool> Database::Get(std::string_view key, std::string& value) {
  return Read(OptionsFor(1), key, value);
}

absl::StatusOr<bool> Database::Read(const rocksdb::ReadOptions& options, std::string_view key,
                                    std::string& value) {
  const rocksdb::Status status = db_->Get(options, key, &value);
  if (status.ok() || status.IsNotFound()) return status.ok();
  return ReadFailure(status);
}

absl::Status Database::Scan(std::string_view from, std::string_view end,
                            state::RowSource::Visit visit) {
  const rocksdb::Slice bound = end;
  rocksdb::ReadOptions options = tuning_.read_once;
  options.iterate_upper_bound = &bound;
  const std::unique_ptr<rocksdb::Iterator> row(db_->NewIterator(options));
  for (row->Seek(from); row->Valid(); row->Next()) {
    if (!visit(row->key().ToStringView().substr(kShelfBytes), row->value().ToStringView())) break;
  }
  return row->status().ok() ? absl::OkStatus() : ReadFailure(row->status());
}

absl::Status Database::GiveUp(const absl::Status& reason) {
  {
    const std::lock_guard lock(mutex_);
    given_up_.Update(reason);
  }
  merger_.Stop();
  std::error_code ignored;
  fs::remove(folder_ / kKeystone, ignored);
  return reason;
}

absl::Status Database::ReadFailure(const rocksdb::Status& status) {
  return GiveUp(Damaged(folder_, status.ToString()));
}

absl::Status Database::WriteFailure(const rocksdb::Status& status) {
  if (status.IsCorruption() || status.IsPathNotFound()) return ReadFailure(status);
  return GiveUp(Unwritable(folder_, status.ToString()));
}

}  // namespace piste::disk
