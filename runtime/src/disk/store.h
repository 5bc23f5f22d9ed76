#pragma once

#include <absl/status/statusor.h>

#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <set>
#include <stop_token>
#include <string>

#include "disk/database.h"
#include "disk/locked_folder.h"
#include "disk/tuning.h"
#include "engine/plan.h"

namespace piste::disk {

// Finds a process its database, and another when that one is damaged:
//
//   <the app's folder>/<a locked number>/v1-<random>/<RocksDB's files>
//
// No name is used twice, so a database that lives on after its folder was deleted cannot touch a
// later one's files.
class Store {
 public:
  using MayRun = std::function<bool(const engine::PartitionId&)>;

  Store(std::filesystem::path folder, size_t memory_bytes, MayRun may_run, engine::Report report,
        std::stop_token stop);

  // A database in which no damage has been met. It blocks.
  absl::StatusOr<std::shared_ptr<Database>> Sound();
  // As engine::Disk's. The first does not wait for the database to be opened.
  std::set<engine::PartitionId> Inheritance();
  void Bequeath(const std::string& member_json);

 private:
  absl::Status Lock();
  // Opens what a predecessor has left, if it can, and deletes all else.
  void Inherit();
  absl::Status Create();

  const std::filesystem::path folder_;
  const Tuning tuning_;
  const MayRun may_run_;
  const engine::Report report_;
  const std::stop_token stop_;
  std::unique_ptr<LockedFolder> locked_;
  bool may_inherit_ = false;
  std::shared_ptr<Database> database_;
};

}  // namespace piste::disk
