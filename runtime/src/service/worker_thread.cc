#include "service/worker_thread.h"

#include <absl/time/clock.h>

#include <algorithm>
#include <ctime>
#include <tuple>
#include <utility>

#include "errors.h"
#include "host/names.h"
#include "monitor/monitor.h"
#include "service/call_threads.h"

namespace piste::service {
namespace {

using std::chrono::steady_clock;

// A slow handler's backlog keeps other partitions' new records waiting no longer than this.
constexpr std::chrono::milliseconds kPollInputsEvery(100);
constexpr std::chrono::seconds kLongestSleep(1);

// It moves every few milliseconds, and is cheap enough to read after each record.
int64_t CoarseTick() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

}  // namespace

void WorkerThread::Start(std::function<void()> prepare) {
  thread_ = std::jthread([this, prepare = std::move(prepare)] {
    prepare();
    engine::Counters counters;
    CallThreads calls(alarm_, prepare);
    const auto watch = shared_.monitor != nullptr
                           ? shared_.monitor->Watch(number_, shared_.crew, counters)
                           : nullptr;
    watch_ = watch.get();
    // The result comes before the worker's end, as freeing a large state takes a while.
    engine::Worker worker(
        {shared_.plan, *log_, shared_.ownership, shared_.disk, calls, shared_.crew, counters,
         host::UniqueId, shared_.report, [] { return absl::ToUnixMillis(absl::Now()); },
         watch != nullptr ? *watch : engine::Onlooker::None()},
        number_);
    result_ = Guarded([&] { return Run(worker); });
    if (shared_.order == Order::kRun) quit_ = true;
    ended_ = true;
    shared_.supervisor.Ring();
  });
}

// The shutdown timeout is shared out. The runtime gives up at 8/10 of it.
absl::Status WorkerThread::Run(engine::Worker& worker) {
  const auto order = [&] { return shared_.order.load(); };
  while (!worker.stopping() && order() == Order::kRun) Turn(worker, engine::Time::max());
  const engine::Time began = steady_clock::now();
  if (order() == Order::kRun) {
    quit_ = true;
    shared_.supervisor.Ring();
  }
  if (!worker.stopping()) worker.Leave(began + shared_.shutdown_timeout * 4 / 10);
  while (!worker.stopping() && order() <= Order::kLeave) Turn(worker, engine::Time::max());
  worker.Stop();
  while (!worker.finished() && order() != Order::kAbandon) Turn(worker, engine::Time::max());
  // The partitions are free by now, so a slow coordinator or disk delays only this process.
  const engine::Time give_up = began + shared_.shutdown_timeout * 6 / 10;
  while (!worker.tidied() && order() != Order::kAbandon && steady_clock::now() < give_up)
    Turn(worker, give_up);
  return worker.result();
}

void WorkerThread::Turn(engine::Worker& worker, engine::Time wake_by) {
  const auto phase = [&] {
    return std::tuple(worker.stopping(), worker.finished(), worker.stopping() && worker.tidied());
  };
  const auto phase_before = phase();
  const engine::Time now = steady_clock::now();
  const auto slice_over = [tick = CoarseTick()] { return CoarseTick() != tick; };
  const engine::Wish wish =
      watch_ != nullptr ? watch_->Step(worker, now, slice_over) : worker.Step(now, slice_over);
  const bool inputs_too = wish.wants_input || now >= inputs_polled_at_ + kPollInputsEvery;
  if (inputs_too) inputs_polled_at_ = now;
  if (log_->Poll(inputs_too) || wish.step_by <= now || phase() != phase_before) return;
  alarm_.Sleep(std::min({wish.step_by, wake_by, now + kLongestSleep}));
}

}  // namespace piste::service
