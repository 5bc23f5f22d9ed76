#pragma once

#include <map>
#include <string>
#include <utility>

#include "simulator/memory_database.h"
#include "unit/scene.h"

namespace piste::test {

using simulator::DatabaseSums;
using simulator::MemoryDatabase;
using Stored = MemoryDatabase::Sums;

// A scene whose processor "sums" keeps its state in a database.
class DatabaseScene : public Scene {
 protected:
  DatabaseScene() {
    database.on_step = [this](const std::string& step) {
      steps_.push_back(step);
      if (auto failure = fail_once.extract(step)) return failure.mapped();
      return fail_always.contains(step) ? fail_always.at(step) : absl::OkStatus();
    };
  }

  Wire WithDatabase() {
    return [this](App& app) {
      app.Stream<DatabaseSums>("sums", {app.Register<int64_t>("in")}, app.Register<int64_t>("out"),
                               &database);
    };
  }

  // A new process, for a few checkpoint intervals.
  Actor& Serve(const Settings& settings = {}) {
    Actor& actor = Launch(std::string(1, next_name_++), WithDatabase(), settings);
    Run(seconds(3));
    return actor;
  }

  // The same, and SIGTERM. Gives the result.
  absl::Status ServeAndStop(const Settings& settings = {}) {
    Actor& actor = Serve(settings);
    absl::Status result = actor.result();
    Stop(actor);
    Kill(actor);
    return result;
  }

  // The same, but all that it commits is missing from the database.
  void ServeAndRestoreBackup(const Settings& settings = {}) {
    const auto backup = database.shards;
    EXPECT_OK(ServeAndStop(settings));
    database.shards = backup;
    TakeSteps();
  }

  const Stored& stored() { return database.shards[0].sums; }
  // What the database has been told since the last call.
  Lines TakeSteps() { return std::exchange(steps_, {}); }

  MemoryDatabase database;
  // By step.
  std::map<std::string, absl::Status> fail_once;
  std::map<std::string, absl::Status> fail_always;

 private:
  Lines steps_;
  char next_name_ = 'A';
};

}  // namespace piste::test
