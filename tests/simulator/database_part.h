// A further processor, in some seeds: "sums" adds up the amounts in a database.
#pragma once

#include <absl/status/status.h>

#include <map>
#include <string>

#include <piste/app.h>

#include "engine/ports/ownership.h"
#include "simulator/memory_database.h"

namespace piste::simulator {

class World;
struct Machine;

class DatabasePart {
 public:
  // It keeps `world`, of which only the dice need be made yet.
  explicit DatabasePart(World& world);
  DatabasePart(const DatabasePart&) = delete;
  DatabasePart& operator=(const DatabasePart&) = delete;

  void Wire(App& app);
  // Whether the database holds the sums of all the input.
  bool CaughtUp() const;
  // The outputs and the dead letters are as a plain run would make them.
  absl::Status CompareWithModel() const;

  // Faults.
  static bool GoAway(World& world, Machine& machine);
  static bool LoseReplyToFlush(World& world, Machine& machine);
  static bool FreezeBeforeFlush(World& world, Machine& machine);
  static bool RestoreBackup(World& world, Machine& machine);

 private:
  absl::Status OnStep(const std::string& step);

  World& world_;
  const bool present_;
  MemoryDatabase database_;
  std::map<int32_t, MemoryDatabase::Shard> backup_;
  engine::Time away_until_;
  bool loses_reply_ = false;
};

}  // namespace piste::simulator
