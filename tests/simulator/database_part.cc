#include "simulator/database_part.h"

#include <algorithm>
#include <set>
#include <utility>

#include "simulator/faults.h"
#include "simulator/ledger.h"
#include "simulator/world.h"

namespace piste::simulator {
namespace {

using testing::MemoryKafka;
using testing::StoredRecord;

constexpr const char* kSums = "sums";
constexpr std::string_view kProcessStep = "Process ";

// Each sum depends on all before it, so their order adds nothing.
using Records = std::multiset<std::pair<std::string, std::string>>;

bool FailsAt(int64_t offset) { return offset % 13 == 5; }

struct Model {
  explicit Model(const MemoryKafka& kafka) {
    for (int32_t partition = 0; partition < kafka.CountPartitions(kAmounts); ++partition) {
      for (const StoredRecord& record : kafka.Committed({kAmounts, partition}))
        Process(record, sums[partition]);
    }
  }

  void Process(const StoredRecord& record, MemoryDatabase::Sums& of_partition) {
    int64_t amount = 0;
    if (FailsAt(record.offset) || !Codec<int64_t>::Decode(*record.value, &amount).ok()) {
      dead_letters.emplace(*record.key, *record.value);
      return;
    }
    std::string sum;
    Codec<int64_t>::Encode(of_partition[*record.key] += amount, &sum).IgnoreError();
    outputs.emplace(*record.key, sum);
  }

  std::map<int32_t, MemoryDatabase::Sums> sums;
  Records outputs;
  Records dead_letters;
};

Records RecordsIn(const MemoryKafka& kafka, const std::string& topic) {
  Records records;
  for (int32_t partition = 0; partition < kafka.CountPartitions(topic); ++partition) {
    for (const StoredRecord& record : kafka.Committed({topic, partition}))
      records.emplace(*record.key, *record.value);
  }
  return records;
}

}  // namespace

DatabasePart::DatabasePart(World& world) : world_(world), present_(world.dice.OneIn(4)) {
  database_.on_step = [this](const std::string& step) { return OnStep(step); };
}

void DatabasePart::Wire(App& app) {
  if (!present_) return;
  world_.kafka.CreateTopic(kSums, 2);
  app.Stream<DatabaseSums>("sums", {app.Register<int64_t>(kAmounts)}, app.Register<int64_t>(kSums),
                           &database_)
      .OnFailure(ErrorPolicy::kDeadLetter);
}

absl::Status DatabasePart::OnStep(const std::string& step) {
  if (world_.now < away_until_) return absl::UnavailableError("the database is away");
  if (step == "Flushed" && std::exchange(loses_reply_, false) && !world_.at_peace)
    return absl::DeadlineExceededError("the database does not answer");
  if (step.starts_with(kProcessStep) && FailsAt(std::stoll(step.substr(kProcessStep.size()))))
    return absl::InternalError("as its offset says");
  return absl::OkStatus();
}

bool DatabasePart::CaughtUp() const {
  if (!present_) return true;
  return std::ranges::all_of(Model(world_.kafka).sums, [&](const auto& expected) {
    const auto shard = database_.shards.find(expected.first);
    return shard != database_.shards.end() && shard->second.sums == expected.second;
  });
}

absl::Status DatabasePart::CompareWithModel() const {
  if (!present_) return absl::OkStatus();
  world_.tally[kEpochRefused] += database_.refusals;
  const Model model(world_.kafka);
  if (RecordsIn(world_.kafka, kSums) != model.outputs)
    return absl::DataLossError("the published sums differ");
  if (RecordsIn(world_.kafka, "app.sums.dead-letters") != model.dead_letters)
    return absl::DataLossError("the dead letters of \"sums\" differ");
  return absl::OkStatus();
}

bool DatabasePart::GoAway(World& world, Machine& machine) {
  world.database.away_until_ = world.Within(3000);
  return world.database.present_ && machine.at_work();
}

bool DatabasePart::LoseReplyToFlush(World& world, Machine& machine) {
  world.database.loses_reply_ = true;
  return world.database.present_ && machine.at_work();
}

// Its commit lands, and it wakes with a lease that lies.
bool DatabasePart::FreezeBeforeFlush(World& world, Machine& machine) {
  Thread& thread = machine.process->threads[world.dice.Below(machine.process->threads.size())];
  MemoryLog& log = *thread.log;
  if (!world.database.present_ || !machine.at_work() || !log.busy(MemoryLog::kCommits))
    return false;
  while (log.busy(MemoryLog::kCommits)) log.Advance(MemoryLog::kCommits);
  world.zookeeper.EndSession(machine.process->ownership.session());
  thread.has_news = true;
  thread.stale_clock = world.now;
  machine.paused_until = world.Within(5000);
  machine.cut_off_from_zookeeper_until = machine.paused_until + std::chrono::milliseconds(500);
  return true;
}

// As the manual says, the app is stopped for it. Half of the time, this takes the backup instead.
bool DatabasePart::RestoreBackup(World& world, Machine& /*machine*/) {
  DatabasePart& part = world.database;
  if (!part.present_ || world.dice.OneIn(2)) {
    part.backup_ = part.database_.shards;
    return false;
  }
  for (Machine& machine : world.machines) {
    if (machine.process) Crash(world, machine);
  }
  part.database_.shards = part.backup_;
  return true;
}

}  // namespace piste::simulator
