#include "service/driver.h"

#include <unistd.h>

#include <algorithm>
#include <future>
#include <utility>

#include "disk/rocks_disk.h"
#include "errors.h"
#include "host/names.h"
#include "host/state_folder.h"
#include "host/will.h"
#include "service/brokers.h"
#include "service/ownership.h"
#include "service/planning/blueprint.h"

namespace piste::service {
namespace {

using std::chrono::steady_clock;

constexpr std::chrono::seconds kLookForGrowthEvery(2);

bool MayRun(const engine::Plan& plan, const engine::PartitionId& partition) {
  const auto is_its = [&](const auto& stream) { return stream.wiring.name == partition.processor; };
  const std::set<int32_t>& pinned = plan.policy.partitions;
  return std::ranges::any_of(plan.streams, is_its) &&
         (pinned.empty() || pinned.contains(partition.number));
}

}  // namespace

Driver::Driver(Settings settings, engine::Plan draft, engine::Report report)
    : settings_(std::move(settings)),
      draft_(std::move(draft)),
      report_(std::move(report)),
      alarms_(draft_.policy.workers) {
  if (monitor::Monitor::IsWanted(settings_.http)) {
    monitor_ = std::make_unique<monitor::Monitor>(settings_.http, draft_,
                                                  settings_.kafka.partitioner, report_);
  }
}

absl::Status Driver::Connect() {
  PISTE_RETURN_IF_ERROR(CheckServersAreNamed(settings_));
  if (monitor_ != nullptr) {
    PISTE_RETURN_IF_ERROR(monitor_->Open());
  }
  PISTE_RETURN_IF_ERROR(PrepareToWrite(draft_));
  OpenDisk();
  engine::Plan plan = draft_;
  PISTE_RETURN_IF_ERROR(ReachServers(plan));
  auto heartbeat = Heartbeat::Start(settings_, plan, *site_, *admin_, report_);
  PISTE_RETURN_IF_ERROR(Within("heartbeat.topic", heartbeat.status()));
  heartbeat_ = *std::move(heartbeat);
  if (Replay::IsAskedBy(settings_)) {
    const auto told_to_stop = [this] { return order_ != Order::kRun; };
    PISTE_ASSIGN_OR_RETURN(replay_, Replay::Begin(settings_, plan, report_, told_to_stop));
  }
  PISTE_RETURN_IF_ERROR(PrepareShift(std::move(plan)));
  site_->Announce();
  return absl::OkStatus();
}

void Driver::OpenDisk() {
  absl::StatusOr<std::filesystem::path> folder = host::StateFolder(settings_.state_dir, draft_.app);
  sessions_folder_ = folder.ok() ? *folder / "sessions" : host::Will::kNowhere;
  if (!settings_.cache) return;
  if (!folder.ok()) {
    return report_(
        engine::Severity::kWarning,
        "going on without local state, so a restart is slower and tables cannot spill: " +
            Cause(folder.status()));
  }
  disk_ = std::make_unique<disk::RocksDisk>(*std::move(folder), draft_.policy.cache_bytes,
                                            std::bind_front(MayRun, std::cref(draft_)), report_,
                                            [this] { WakeWorkers(); });
}

absl::Status Driver::ReachServers(engine::Plan& plan) {
  if (NeedsKafka(settings_.ownership)) {
    PISTE_RETURN_IF_ERROR(ConnectToKafka(plan));
    return JoinFleet(site_.get(), admin_.get());
  }
  auto joined = std::async(std::launch::async, &Driver::JoinFleet, this, nullptr, nullptr);
  absl::Status kafka = ConnectToKafka(plan);
  PISTE_RETURN_IF_ERROR(joined.get());
  return kafka;
}

absl::Status Driver::ConnectToKafka(engine::Plan& plan) {
  absl::StatusOr<kafka::Options> options = FindBrokers(settings_);
  if (!options.ok()) return options.status();
  {
    const std::lock_guard lock(mutex_);
    site_ = std::make_unique<kafka::Site>(*std::move(options), report_);
  }
  PISTE_ASSIGN_OR_RETURN(admin_, kafka::Admin::Open(*site_));
  return Provision(*admin_, plan);
}

absl::Status Driver::JoinFleet(kafka::Site* site, engine::Catalog* catalog) {
  const auto wake = [this] {
    WakeWorkers();
    supervisor_.Ring();  // It watches for the ownership's failure.
  };
  auto ownership = OpenOwnership(settings_.ownership, settings_,
                                 {draft_.app, site, catalog, report_, wake, sessions_folder_});
  if (!ownership.ok()) return ownership.status();
  const std::lock_guard lock(mutex_);
  ownership_ = *std::move(ownership);
  return absl::OkStatus();
}

absl::Status Driver::PrepareShift(engine::Plan plan) {
  if (monitor_ != nullptr) {
    PISTE_RETURN_IF_ERROR(monitor_->Attach(
        plan, {*ownership_, std::bind_front(&kafka::Admin::MeasureEach, admin_.get()),
               [this](int32_t worker) { alarms_[worker].Ring(); }}));
  }
  shift_ = std::make_unique<Shift>(std::make_shared<const engine::Plan>(std::move(plan)));
  shift_->crew.emplace(*shift_->plan, *ownership_, disk_.get(), host::HostName(), getpid(),
                       [this] { WakeWorkers(); });
  for (Alarm& alarm : alarms_) {
    auto log = kafka::KafkaLog::Open(*site_, *admin_, *shift_->plan, [&alarm] { alarm.Ring(); });
    if (!log.ok()) return log.status();
    shift_->threads.emplace_back(
        WorkerThread::Shared{*shift_->plan, *ownership_, disk_.get(), *shift_->crew, report_,
                             shift_->order, settings_.shutdown_timeout, supervisor_,
                             monitor_.get()},
        static_cast<int32_t>(shift_->threads.size()), *std::move(log), alarm);
  }
  return absl::OkStatus();
}

absl::Status Driver::Run(const Hooks& hooks) {
  while (true) {
    NewPlan next = RunShift(hooks);
    if (replay_ != nullptr) return replay_->Conclude(next.status(), order_ != Order::kRun);
    if (!next.ok() || !next->has_value()) return next.status();
    report_(engine::Severity::kInfo, "an input or a view has new partitions; taking them up");
    shift_.reset();
    PISTE_RETURN_IF_ERROR(PrepareShift(**std::move(next)));
  }
}

NewPlan Driver::RunShift(const Hooks& hooks) {
  auto& threads = shift_->threads;
  for (WorkerThread& thread : threads) thread.Start(hooks.on_thread);
  NewPlan next = std::nullopt;
  engine::Reply<NewPlan> looking;
  engine::Time look_at = steady_clock::now() + kLookForGrowthEvery;
  absl::Status failure;
  bool ending = false;
  for (bool ended = false; !ended;) {
    if (looking.ready()) next = looking.Take();
    if (failure.ok()) failure = NoticeFailure(next);
    ended = std::ranges::all_of(threads, &WorkerThread::ended);
    const bool quitting = !failure.ok() || std::ranges::any_of(threads, &WorkerThread::quit);
    if ((quitting || order_ != Order::kRun) && !std::exchange(ending, true)) hooks.on_stopping();
    const bool grown = next.ok() && next->has_value();
    const Order order = OrderShift(/*must_stop=*/quitting || grown);

    if (steady_clock::now() >= look_at) {
      look_at = steady_clock::now() + kLookForGrowthEvery;
      if (order == Order::kRun && !looking.asked() && replay_ == nullptr) looking = LookForGrowth();
    }
    if (!ended) supervisor_.Sleep(look_at);
  }
  if (!ending) return next;
  for (const WorkerThread& thread : threads) failure.Update(thread.result());
  return failure.ok() ? NewPlan(std::nullopt) : failure;
}

absl::Status Driver::NoticeFailure(const NewPlan& next) {
  absl::Status failure = next.ok() ? ownership_->failure() : next.status();
  if (!failure.ok()) Show(draft_, report_, {failure, Error::kAppStopped});
  return failure;
}

Driver::Order Driver::OrderShift(bool must_stop) {
  const Order order = std::max(order_.load(), must_stop ? Order::kStop : Order::kRun);
  if (shift_->order.exchange(order) != order) WakeWorkers();
  return order;
}

engine::Reply<NewPlan> Driver::LookForGrowth() {
  auto reply = engine::Reply<NewPlan>::Pending();
  growth_lane_->Post([this, running = shift_->plan, reply] {
    reply.Give(PlanForGrowth(*admin_, *running, draft_));
    supervisor_.Ring();
  });
  return reply;
}

void Driver::Disconnect() {
  if (site_ != nullptr) site_->Close();
  growth_lane_.reset();
  // Workers still run if the run has ended in an exception.
  if (shift_ != nullptr) shift_->order = Order::kAbandon;
  WakeWorkers();
  shift_.reset();
  if (monitor_ != nullptr) monitor_->Close();
  disk_.reset();
  heartbeat_.reset();
  admin_.reset();
  if (ownership_ != nullptr) ownership_->Close(engine::Time::max()).IgnoreError();
  replay_.reset();
}

absl::Status Driver::Abandon(engine::Time deadline) {
  Give(Order::kAbandon);
  if (monitor_ != nullptr) monitor_->Abandon();
  std::unique_lock lock(mutex_);
  if (site_ != nullptr) site_->Close();
  engine::RemoteOwnership* ownership = ownership_.get();
  lock.unlock();
  return ownership != nullptr ? ownership->Close(deadline) : absl::OkStatus();
}

void Driver::Give(Order order) {
  const std::lock_guard lock(mutex_);
  order_ = std::max(order_.load(), order);
  supervisor_.Ring();
}

void Driver::WakeWorkers() {
  for (Alarm& alarm : alarms_) alarm.Ring();
}

}  // namespace piste::service
