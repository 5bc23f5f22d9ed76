#pragma once

#include <absl/status/statusor.h>

#include <cstddef>
#include <filesystem>
#include <memory>
#include <stop_token>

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
  Store(std::filesystem::path folder, size_t memory_bytes, engine::Report report,
        std::stop_token stop);

  // A database in which no damage has been met. It blocks.
  absl::StatusOr<std::shared_ptr<Database>> Sound();

 private:
  // Opens what a predecessor has left, if it can, and deletes all else.
  void Inherit();
  absl::Status Create();

  const std::filesystem::path folder_;
  const Tuning tuning_;
  const engine::Report report_;
  const std::stop_token stop_;
  std::unique_ptr<LockedFolder> locked_;
  std::shared_ptr<Database> database_;
};

}  // namespace piste::disk
