#pragma once

#include <absl/status/status.h>

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "engine/plan.h"
#include "service/planning/blueprint.h"
#include "testing/memory_process.h"

namespace piste::testing {

// An app with servers and a clock to itself: what TestApp is, less the types.
class Sandbox {
 public:
  struct Sent {
    TopicPartition to;
    StoredRecord record;
  };
  // What a test has done: sent a record, or moved the clock.
  using Event = std::variant<Sent, absl::Duration>;
  struct Declaration {
    std::string type;
    internal::StateKind kind;
  };
  // Of a processor's state, by name.
  using Declarations = std::map<std::string, Declaration>;

  // The blueprint must be complete by the first call that runs the app.
  explicit Sandbox(const service::Blueprint& blueprint);

  void CreateTopic(const std::string& name, int32_t partitions);
  absl::Status Send(Sent sent);

  // Each of these starts a process if none is running.
  absl::Status Run(uint64_t records);
  // One record, of the first partition that has any. So the order does not depend on crashes.
  absl::Status RunFirst();
  absl::Status Commit();
  // Runs and commits until nothing is left to do.
  absl::Status Drain();
  absl::Status Advance(absl::Duration duration);
  void MoveClock(absl::Duration duration);
  // Whether the last Run handled a record.
  bool progressed() const { return progressed_; }
  void Crash();
  // From here on, rows are kept in a local cache and fetched when they are used. So a restart costs
  // the same however many there are. Call it after Provision, before any process has run.
  void SpillState();
  void CompactClaims();

  absl::Status Provision();
  // Those of all partitions, one partition after another.
  std::vector<std::pair<int32_t, StoredRecord>> Committed(const std::string& topic) const;
  absl::StatusOr<std::map<std::string, std::string>> State(const engine::Stream& stream,
                                                           int32_t partition,
                                                           const std::string& name,
                                                           Stamps stamps = Stamps::kLeftOut) const;

  const service::Blueprint& blueprint() const { return blueprint_; }
  const engine::Plan& plan() const { return *plan_; }
  MemoryKafka& kafka() { return kafka_; }
  const std::vector<Event>& history() const { return history_; }
  absl::Time now() const { return absl::FromUnixMillis(kafka_.now_ms); }

 private:
  absl::Status CheckLaterWiring() const;
  absl::Status Start();
  absl::Status Result() const;

  const service::Blueprint& blueprint_;
  MemoryKafka kafka_;
  MemoryZooKeeper zookeeper_;
  std::optional<MemoryFiles> files_;
  absl::Duration elapsed_;  // The two clocks show it in whole milliseconds.
  engine::Time now_;
  std::optional<engine::Plan> plan_;
  std::optional<MemoryProcess> process_;
  int processes_ = 0;
  bool progressed_ = false;
  std::vector<Event> history_;
};

Sandbox::Declarations DeclarationsOf(const engine::Stream& stream);

}  // namespace piste::testing
