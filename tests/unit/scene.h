// A stage for stories about the engine: several processes, servers in memory, and a clock.
#pragma once

#include <chrono>
#include <deque>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "simulator/planning.h"
#include "testing/memory_process.h"
#include "unit/assertions.h"
#include "unit/processors.h"

namespace piste::test {

using simulator::Settings;
using simulator::Wire;
using std::chrono::milliseconds;
using std::chrono::seconds;
using testing::MemoryLog;

// Each of these reads "in" and publishes to "out".
Wire WithSums(const Sums::Hook& hook = nullptr, const std::string& name = "sums");
Wire WithTotal(const Total::Hooks& hooks = {});
Wire WithCopy();

struct Actor {
  uint64_t records() const { return process->counters.records; }
  absl::Status result() const { return process->worker.result(); }
  bool exited() const { return process->worker.finished(); }

  engine::Plan plan;
  std::optional<testing::MemoryProcess> process;

  bool frozen = false;
  bool reaches_zookeeper = true;
  bool fetches = true;
  // Requests on these lanes get nowhere.
  std::set<MemoryLog::Lane> stalled;
};

class Scene : public ::testing::Test {
 protected:
  // "in" and "out" get one partition, unless they have been created before.
  absl::StatusOr<engine::Plan> Plan(const Wire& wire, const Settings& settings = {});
  // A process that has not taken a step yet.
  Actor& Launch(const std::string& name, const Wire& wire = WithSums(),
                const Settings& settings = {});
  // The same, and Run.
  Actor& Start(const std::string& name, const Wire& wire = WithSums(),
               const Settings& settings = {});
  // SIGTERM, and Run.
  void Stop(Actor& actor);
  // SIGKILL, and the end of its session.
  void Kill(Actor& actor);

  // Lets all happen that can, while so much time passes.
  void Run(engine::Duration duration = {});
  // One step of each process and one round of answers at a time, until the story has this line.
  void RunUntil(const std::string& line);

  // Gives the offset.
  int64_t Send(std::string_view key, std::optional<int64_t> value,
               const engine::TopicPartition& to = {"in", 0}, int64_t timestamp_ms = 1);
  // The committed records of all partitions, as "key=number".
  Lines Read(const std::string& topic = "out") const;
  // What the processes have asked of Kafka, and logged, since the last call.
  Lines TakeStory() { return std::exchange(story_, {}); }

  testing::MemoryKafka kafka;
  testing::MemoryZooKeeper zookeeper;
  bool markers_held = false;

 private:
  bool Round();
  bool Serve(Actor& actor);

  engine::Time now_;
  engine::Time next_wish_;
  bool stirring_ = false;
  Lines story_;
  std::deque<Actor> actors_;
};

std::string Encoded(int64_t number);

}  // namespace piste::test
