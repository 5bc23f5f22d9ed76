// A stage for stories about the engine: several processes, servers in memory, and a clock.
#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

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

// What a process finds where it runs.
struct Host {
  testing::MemoryFiles* files = nullptr;  // Without them it has no local cache.
  size_t table_bytes = 0;                 // 0 for as much as the settings give.
};

struct Actor {
  uint64_t records() const { return process->counters.records; }
  absl::Status result() const { return process->worker.result(); }
  bool exited() const { return process->worker.finished(); }
  size_t table_bytes() { return process->crew.memory().used(); }

  engine::Plan plan;
  std::optional<testing::MemoryProcess> process;
  // The offset from which each read of a journal began.
  std::vector<int64_t> journal_reads;

  bool frozen = false;
  bool reaches_zookeeper = true;
  bool fetches = true;
  size_t records_per_fetch = SIZE_MAX;
  bool reaches_disk = true;
  // Called after each round of answers.
  std::function<void()> on_round;
  // Requests on these lanes get nowhere.
  std::set<MemoryLog::Lane> stalled;
};

class Scene : public ::testing::Test {
 protected:
  // "in" and "out" get one partition, unless they have been created before.
  absl::StatusOr<engine::Plan> Plan(const Wire& wire, const Settings& settings = {});
  // A process that has not taken a step yet.
  Actor& Launch(const std::string& name, const Wire& wire = WithSums(),
                const Settings& settings = {}, const Host& host = {});
  // The same, and Run.
  Actor& Start(const std::string& name, const Wire& wire = WithSums(),
               const Settings& settings = {}, const Host& host = {});
  // SIGTERM, and Run. It waits so long for the next owners to be warm.
  void Leave(Actor& actor, engine::Duration patience);
  // The same, without waiting.
  void Stop(Actor& actor);
  // SIGKILL, and the end of its session.
  void Kill(Actor& actor);

  // Lets all happen that can, while so much time passes.
  void Run(engine::Duration duration = {});
  // One step that nothing has prompted. Gives whether the process asks for another at once.
  bool Nudge(Actor& actor);
  // One step of each process and one round of answers at a time, until the story has this line.
  void RunUntil(const std::string& line);

  engine::Time now() const { return now_; }

  // Gives the offset.
  int64_t Send(std::string_view key, std::optional<int64_t> value,
               const engine::TopicPartition& to = {"in", 0}, int64_t timestamp_ms = 1);
  // The committed records of all partitions, as "key=number".
  Lines Read(const std::string& topic = "out") const;
  // What the processes have asked of Kafka, and logged, since the last call.
  Lines TakeStory() { return std::exchange(story_, {}); }
  // Those of its lines that hold the text.
  Lines Told(std::string_view text) const;

  testing::MemoryKafka kafka;
  testing::MemoryZooKeeper zookeeper;
  testing::MemoryFiles files;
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
