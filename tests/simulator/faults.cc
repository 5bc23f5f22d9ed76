#include "simulator/faults.h"

#include <algorithm>
#include <array>
#include <vector>

namespace piste::simulator {
namespace {

using engine::TopicPartition;
using Stage = engine::Slot::Stage;

Thread& AnyThread(World& world, Machine& machine) {
  return machine.process->threads[world.dice.Below(machine.process->threads.size())];
}

template <Stage stage>
bool CrashIn(World& world, Machine& machine) {
  if (!machine.process->Has(stage)) return false;
  Crash(world, machine);
  return true;
}

bool CrashInCommit(World& world, Machine& machine) {
  return AnyThread(world, machine).log->busy(MemoryLog::kCommits) && machine.at_work() &&
         Crash(world, machine);
}

template <int least_ms, int more_ms>
bool Pause(World& world, Machine& machine) {
  machine.paused_until = world.Within(more_ms) + std::chrono::milliseconds(least_ms);
  if (world.dice.OneIn(2)) {
    for (Thread& thread : machine.process->threads) thread.stale_clock = world.now;
    machine.cut_off_from_zookeeper_until = machine.paused_until + (world.Within(500) - world.now);
  }
  return true;
}

bool HoldUpWorker(World& world, Machine& machine) {
  AnyThread(world, machine).held_up_until = world.Within(world.dice.Pick({300, 5000}));
  return machine.at_work() && machine.process->threads.size() > 1;
}

bool Stop(World& world, Machine& machine) {
  world.AskToStop(machine);
  return machine.at_work();
}

template <bool (*end)(World&, Machine&)>
bool ForGood(World& world, Machine& machine) {
  if (!machine.shares() || std::ranges::count_if(world.machines, &Machine::shares) < 2)
    return false;
  machine.retired = true;
  return end(world, machine);
}

template <MemoryLog::Lane lane>
bool LoseReply(World& world, Machine& machine) {
  Thread& thread = AnyThread(world, machine);
  if (!thread.log->busy(lane)) return false;
  world.Abandon(thread, lane);
  return true;
}

bool DelayReply(World& world, Machine& machine) {
  Thread& thread = AnyThread(world, machine);
  const MemoryLog::Lane lane = world.dice.Below(MemoryLog::kLaneCount);
  if (!thread.log->busy(lane)) return false;
  thread.lane_stalled_until[lane] = world.Within(world.dice.Pick({300, 8000}));
  return true;
}

bool DelayMarkers(World& world, Machine& /*machine*/) {
  world.markers_held_until = world.Within(3000);
  return world.kafka.markers_due() > 0;
}

bool TimeOutTransactions(World& world, Machine& machine) {
  world.kafka.TimeOutTransactions();
  return AnyThread(world, machine).log->busy(MemoryLog::kCommits);
}

bool BreakFetch(World& world, Machine& machine) {
  Thread& thread = AnyThread(world, machine);
  MemoryLog& log = *thread.log;
  if (log.inboxes() == 0) return false;
  log.BreakInbox(world.dice.Below(log.inboxes()));
  thread.has_news = true;
  return true;
}

bool InterruptFetches(World& world, Machine& machine) {
  Thread& thread = AnyThread(world, machine);
  MemoryLog& log = *thread.log;
  if (log.inboxes() == 0) return false;
  log.InterruptInputs();
  thread.has_news = true;
  return true;
}

bool ExpireSession(World& world, Machine& machine) {
  world.zookeeper.EndSession(machine.process->ownership.session());
  return machine.at_work();
}

bool CutOffFromZooKeeper(World& world, Machine& machine) {
  machine.cut_off_from_zookeeper_until = world.Within(9000);
  return machine.at_work();
}

// The machine hears of it late, so its lease lies.
bool WipeZooKeeper(World& world, Machine& machine) {
  world.zookeeper.Wipe();
  machine.cut_off_from_zookeeper_until = world.Within(4000);
  return machine.at_work();
}

bool BeingRead(const World& world, const TopicPartition& partition) {
  return std::ranges::any_of(world.machines, [&](const Machine& machine) {
    return machine.process &&
           std::ranges::any_of(machine.process->threads, [&](const Thread& thread) {
             return thread.log->reading(partition);
           });
  });
}

bool BeingTaken(const World& world, const TopicPartition& journal) {
  const auto stream =
      std::ranges::find(world.plan().streams, journal.topic, &engine::Stream::journal);
  return std::ranges::any_of(world.machines, [&](const Machine& machine) {
    const engine::Slot* slot =
        machine.process ? machine.process->SlotOf({stream->wiring.name, journal.partition})
                        : nullptr;
    return slot != nullptr && slot->active() && slot->stage() != Stage::kRunning;
  });
}

// A reader that is slower than delete.retention.ms can see a record and miss its tombstone. A taker
// reads the journal again when that happens, but not for ever, so it happens once to each journal.
bool MayExpire(World& world, const TopicPartition& partition) {
  return partition == world.plan().claims || !BeingRead(world, partition) ||
         !BeingTaken(world, partition) || world.overtaken.insert(partition).second;
}

void Clean(World& world, const TopicPartition& partition, bool expire) {
  expire = expire && MayExpire(world, partition);
  const int64_t size = world.kafka.Measure(partition)->end + 1;
  const auto some_or_all = [&] { return world.dice.OneIn(2) ? size : world.dice.Below(size); };
  const int64_t end = some_or_all();
  const int64_t expired_below = expire ? some_or_all() : 0;
  world.kafka.Compact(partition, end, expired_below, some_or_all());
}

TopicPartition AnyJournal(World& world) {
  const auto& streams = world.plan().streams;
  const engine::Stream& stream = streams[world.dice.Below(streams.size())];
  return {stream.journal, world.dice.Below(stream.partitions)};
}

bool CleanAnything(World& world, Machine& /*machine*/) {
  const TopicPartition partition = world.dice.OneIn(3) ? world.plan().claims : AnyJournal(world);
  Clean(world, partition, world.dice.OneIn(2));
  return world.kafka.Measure(partition)->end > 0;
}

template <bool expire>
bool CleanJournalUnderReader(World& world, Machine& /*machine*/) {
  const TopicPartition journal = AnyJournal(world);
  if (!BeingRead(world, journal) || (expire && world.overtaken.contains(journal))) return false;
  Clean(world, journal, expire);
  return true;
}

bool CleanClaimsUnderReader(World& world, Machine& /*machine*/) {
  if (!BeingRead(world, world.plan().claims)) return false;
  Clean(world, world.plan().claims, true);
  return true;
}

constexpr auto kFaults = std::to_array<Fault>({
    {"crash", 300, Crash},
    {"crash in a commit", 60, CrashInCommit},
    {"crash while claiming", 80, CrashIn<Stage::kClaiming>},
    {"crash before the start record is known", 80, CrashIn<Stage::kClaimed>},
    {"crash in a restore", 150, CrashIn<Stage::kRestoring>},
    {"crash while giving up a claim", 40, CrashIn<Stage::kUnclaiming>},
    {"short pause", 100, Pause<0, 1000>},
    {"pause past the lease", 400, Pause<4000, 1000>},
    {"pause past the session", 300, Pause<6000, 3000>},
    {"one worker is held up", 150, HoldUpWorker},
    {"SIGTERM", 150, Stop},
    {"a machine leaves for good", 1500, ForGood<Stop>},
    {"a machine dies for good", 1500, ForGood<Crash>},
    {"commit in doubt", 25, LoseReply<MemoryLog::kCommits>},
    {"lost reply to a claim or a fence", 30, LoseReply<MemoryLog::kClaims>},
    {"lost reply to a measurement", 60, LoseReply<MemoryLog::kMeasures>},
    {"lost reply to a copy of offsets", 10, LoseReply<MemoryLog::kOffsets>},
    {"late reply", 15, DelayReply},
    {"late markers", 60, DelayMarkers},
    {"transaction timeout", 150, TimeOutTransactions},
    {"broken fetch", 60, BreakFetch},
    {"interrupted fetches", 60, InterruptFetches},
    {"session expiry", 200, ExpireSession},
    {"ZooKeeper out of reach", 300, CutOffFromZooKeeper},
    {"ZooKeeper wiped", 120, WipeZooKeeper},
    {"database away", 150, DatabasePart::GoAway},
    {"lost reply to a Flush", 60, DatabasePart::LoseReplyToFlush},
    {"pause between a commit and its Flush", 30, DatabasePart::FreezeBeforeFlush},
    {"database restored from a backup", 150, DatabasePart::RestoreBackup},
    {"compaction", 30, CleanAnything},
    {"compaction of a journal under a reader", 4, CleanJournalUnderReader<false>},
    {"expiry of a journal's tombstones under a reader", 4, CleanJournalUnderReader<true>},
    {"expiry of the claims' tombstones under a reader", 6, CleanClaimsUnderReader},
});

}  // namespace

std::span<const Fault> Faults() {
  static const std::vector<Fault> all = [] {
    std::vector<Fault> faults(kFaults.begin(), kFaults.end());
    faults.insert(faults.end(), DiskFaults().begin(), DiskFaults().end());
    return faults;
  }();
  return all;
}

bool Crash(World& world, Machine& machine) {
  const bool hit = machine.at_work();
  world.Say(machine.name, "dies");
  // With no session to wait for, the next owner comes while the last requests are still in flight.
  const uint64_t session = machine.process->ownership.session();
  if (world.dice.OneIn(2)) {
    world.zookeeper.EndSession(session);
    ++world.tally[kSessionEnded];
  } else if (world.dice.OneIn(2)) {
    machine.dead_session = session;
  }
  world.EndProcess(machine, world.Within(2000));
  return hit;
}

void CleanThoroughly(World& world, const TopicPartition& journal) {
  world.kafka.Compact(journal, INT64_MAX, MayExpire(world, journal) ? INT64_MAX : 0);
}

}  // namespace piste::simulator
