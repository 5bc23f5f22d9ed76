#include "service/process/supervisor.h"

#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "errors.h"
#include "host/memory_limit.h"
#include "host/relayed_signals.h"
#include "service/planning/blueprint.h"

namespace piste::service {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;

constexpr engine::Duration kLookEvery = 50ms;
constexpr engine::Duration kFirstDelay = 100ms;
constexpr engine::Duration kLongestDelay = 30s;
constexpr engine::Duration kSteadyRun = 60s;
// What a worker gets beyond shutdown.timeout, for the rest of its main().
constexpr engine::Duration kGrace = 1s;
// With --until-end somebody waits for an answer.
constexpr int kMostCrashes = 5;

absl::Status Failure(int32_t number, std::string_view how) {
  return absl::AbortedError(fmt::format("worker {} {}", number, how));
}

}  // namespace

absl::Status BecomeWorker(const host::Role& role, Settings& settings) {
  if (role.per_partition) settings.policy.partitions = {role.worker};
  settings.supervision.pid_file.clear();
  settings.supervision.workers = 0;
  if (settings.memory_bytes == 0)
    settings.memory_bytes = DefaultMemory(host::MemoryLimit() / std::max(role.workers, 1));
  monitor::ShiftPort(settings.http, role.worker);
  return Within("the port of --http plus the worker's number",
                monitor::CheckAddress(settings.http.address));
}

std::set<int32_t> NumbersBelow(int32_t end) {
  std::set<int32_t> numbers;
  for (int32_t number = 0; number < end; ++number) numbers.insert(number);
  return numbers;
}

engine::Duration Backoff::After(engine::Duration run) {
  if (run >= kSteadyRun) failures_ = 0;
  return std::min(kFirstDelay * (1 << std::min(failures_++, 16)), kLongestDelay);
}

absl::Status Supervisor::Run(const Hooks& hooks) {
  host::RelayedSignals signals;
  absl::Status status;
  const auto is_done = [](const auto& worker) { return worker.second.result.has_value(); };
  while (!hooks.must_stop()) {
    status = Watch(hooks);
    if (!status.ok() || (!workers_.empty() && std::ranges::all_of(workers_, is_done))) break;
    for (const int signal : signals.Take()) SignalAll(signal);
    ReapOrphans();
    std::this_thread::sleep_for(kLookEvery);
  }
  status.Update(StopAll());
  return status;
}

absl::Status Supervisor::Watch(const Hooks& hooks) {
  const absl::StatusOr<std::set<int32_t>> wanted = hooks.wanted();
  if (!wanted.ok()) return wanted.status();
  for (const int32_t number : *wanted) workers_.try_emplace(number);
  for (auto& [number, worker] : workers_) PISTE_RETURN_IF_ERROR(Tend(number, worker));
  const auto has_started = [](const auto& worker) {
    return worker.second.start == absl::OkStatus() || worker.second.backoff.failures() > 0;
  };
  if (!started_ && !workers_.empty() && std::ranges::all_of(workers_, has_started)) {
    started_ = true;
    hooks.on_started();
  }
  return absl::OkStatus();
}

absl::Status Supervisor::Tend(int32_t number, Worker& worker) {
  if (!worker.process) {
    if (worker.result || steady_clock::now() < worker.since) return absl::OkStatus();
    worker.since = steady_clock::now();
    worker.start.reset();
    auto process = host::Rerun::Worker(number, static_cast<int32_t>(workers_.size()),
                                       settings_.supervision.workers == Supervision::kPerPartition);
    if (!process.ok())
      return OnEnd(number, worker, {.status = 1}, "could not start: " + Cause(process.status()));
    worker.process.emplace(*std::move(process));
    report_(Severity::kInfo, fmt::format("worker {} is process {}", number, worker.process->pid()));
  }
  // In this order, so that its last words are not missed.
  const std::optional<host::Rerun::End> end = worker.process->Reap();
  if (!worker.start) worker.start = worker.process->TakeStart();
  if (!end) return absl::OkStatus();
  worker.process.reset();
  if (!worker.start) return OnEnd(number, worker, *end, end->ToString() + " while starting");
  return OnEnd(number, worker, *end,
               worker.start->ok() ? end->ToString() : "could not start: " + Cause(*worker.start));
}

absl::Status Supervisor::OnEnd(int32_t number, Worker& worker, const host::Rerun::End& end,
                               const std::string& how) {
  const bool ran = worker.start == absl::OkStatus();
  if (!started_ && !ran) return Failure(number, how);
  const engine::Time now = steady_clock::now();
  const engine::Duration delay = worker.backoff.After(now - worker.since);
  if (settings_.policy.until_end &&
      (end.signal == 0 || worker.backoff.failures() >= kMostCrashes)) {
    worker.result = ran && end.ok() ? absl::OkStatus() : Failure(number, how);
    return absl::OkStatus();
  }
  worker.since = now + delay;
  report_(Severity::kWarning, fmt::format("worker {} {}. It runs again in {}", number, how,
                                          absl::FormatDuration(absl::FromChrono(delay))));
  return absl::OkStatus();
}

absl::Status Supervisor::StopAll() {
  SignalAll(SIGTERM);
  const engine::Time deadline = steady_clock::now() + settings_.shutdown_timeout + kGrace;
  absl::Status status;
  for (auto& [number, worker] : workers_) {
    status.Update(worker.result.value_or(absl::OkStatus()));
    if (!worker.process) continue;
    std::optional<host::Rerun::End> end;
    while (!(end = worker.process->Reap())) {
      if (steady_clock::now() > deadline) worker.process->Signal(SIGKILL);
      std::this_thread::sleep_for(kLookEvery / 10);
    }
    // One that the signal has killed had not got as far as its handler, and so held nothing.
    if (!end->ok() && end->signal != SIGTERM && end->signal != SIGINT)
      status.Update(Failure(number, end->ToString() + " while stopping. Nothing is lost"));
  }
  workers_.clear();
  return status;
}

void Supervisor::SignalAll(int signal) const {
  for (const auto& [number, worker] : workers_) {
    if (worker.process) worker.process->Signal(signal);
  }
}

// A container's first process inherits the workers' watchers.
void Supervisor::ReapOrphans() const {
  while (getpid() == 1) {
    siginfo_t ended{};
    waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT);
    const auto is_it = [&](const auto& worker) {
      return worker.second.process && worker.second.process->pid() == ended.si_pid;
    };
    if (ended.si_pid == 0 || std::ranges::any_of(workers_, is_it)) return;
    waitpid(ended.si_pid, nullptr, 0);
  }
}

}  // namespace piste::service
