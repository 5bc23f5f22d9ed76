#include "simulator/process.h"

#include <algorithm>
#include <chrono>
#include <utility>

namespace piste::simulator {
namespace {

// What the default shutdown timeout allows.
constexpr std::chrono::milliseconds kLeaveWithin(1600);
constexpr std::chrono::milliseconds kTidyWithin(2400);

}  // namespace

Thread::Thread(Process& process, int32_t number, std::unique_ptr<NarratedLog> own_log,
               const engine::Report& report)
    : log(std::move(own_log)),
      worker(
          {process.plan, *log, process.ownership, process.disk.get(), calls, process.crew, counters,
           [&process] { return fmt::format("{}-{}", process.name, ++process.ids_given); }, report,
           [this] { return log->now_ms(); }},
          number) {}

void Thread::Obey(Order order, Time now) {
  if (worker.stopping()) order = Order::kStop;
  if (order <= obeyed) return;
  if (std::exchange(obeyed, order) == Order::kRun) {
    tidy_by = now + kTidyWithin;
    if (!worker.stopping()) worker.Leave(now + kLeaveWithin);
  }
  if (order == Order::kStop) worker.Stop();
  has_news = true;
}

bool Thread::ended(Time now) const {
  return worker.finished() && (worker.tidied() || now >= tidy_by);
}

Process::Process(const engine::Plan& plan, std::string own_name, const std::string& host,
                 testing::MemoryZooKeeper& zookeeper, std::unique_ptr<testing::MemoryDisk> own_disk)
    : plan(plan),
      name(std::move(own_name)),
      ownership(zookeeper, name),
      disk(std::move(own_disk)),
      crew(plan, ownership, disk.get(), host, 0, [this] { WakeAll(); }) {}

void Process::WakeAll() {
  for (Thread& thread : threads) thread.has_news = true;
}

const engine::Slot* Process::SlotOf(const engine::PartitionId& partition) const {
  for (const Thread& thread : threads) {
    const auto slot = std::ranges::find(thread.worker.slots(), partition, &engine::Slot::id);
    if (slot != thread.worker.slots().end()) return &*slot;
  }
  return nullptr;
}

bool Process::Has(engine::Slot::Stage stage) const {
  return std::ranges::any_of(threads, [&](const Thread& thread) {
    return std::ranges::count(thread.worker.slots(), stage, &engine::Slot::stage) > 0;
  });
}

}  // namespace piste::simulator
