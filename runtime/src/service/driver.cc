#include "service/driver.h"

#include <absl/random/random.h>
#include <absl/time/clock.h>

#include <algorithm>
#include <ctime>
#include <future>
#include <tuple>
#include <utility>

#include "errors.h"
#include "service/blueprint.h"
#include "zookeeper/brokers.h"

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

std::string UniqueId() {
  thread_local absl::BitGen random;
  return fmt::format("{:016x}{:016x}", absl::Uniform<uint64_t>(random),
                     absl::Uniform<uint64_t>(random));
}

}  // namespace

Driver::Driver(Settings settings, engine::Plan draft, engine::Report report)
    : settings_(std::move(settings)), plan_(std::move(draft)), report_(std::move(report)) {}

absl::Status Driver::Connect() {
  if (settings_.zookeeper.address.empty()) {
    return absl::InvalidArgumentError(
        "no ZooKeeper is named. Give --zookeeper HOST:PORT, or set ZOOKEEPER_SERVERS");
  }
  std::future<absl::Status> zookeeper =
      std::async(std::launch::async, &Driver::ConnectToZooKeeper, this);
  absl::Status kafka = ConnectToKafka();
  PISTE_RETURN_IF_ERROR(zookeeper.get());
  return kafka;
}

absl::Status Driver::ConnectToZooKeeper() {
  auto ownership = zookeeper::EphemeralOwnership::Open(settings_.zookeeper, plan_.app, report_,
                                                       [this] { Wake(); });
  if (!ownership.ok()) return ownership.status();
  const std::lock_guard lock(mutex_);
  ownership_ = *std::move(ownership);
  return absl::OkStatus();
}

absl::Status Driver::ConnectToKafka() {
  kafka::Options options = settings_.kafka;
  if (options.brokers.empty()) {
    const auto protocol = options.properties.find("security.protocol");
    const absl::StatusOr<std::string> brokers = zookeeper::DiscoverBrokers(
        settings_.zookeeper, protocol != options.properties.end() ? protocol->second : "plaintext");
    if (!brokers.ok()) return brokers.status();
    options.brokers = *brokers;
  }
  {
    const std::lock_guard lock(mutex_);
    site_ = std::make_unique<kafka::Site>(std::move(options), report_);
  }
  auto admin = kafka::Admin::Open(*site_);
  if (!admin.ok()) return admin.status();
  admin_ = *std::move(admin);
  PISTE_RETURN_IF_ERROR(Provision(*admin_, plan_));
  auto log = kafka::KafkaLog::Open(*site_, *admin_, plan_, [this] { Wake(); });
  if (!log.ok()) return log.status();
  log_ = *std::move(log);
  site_->Announce();
  return absl::OkStatus();
}

absl::Status Driver::Run(const std::function<void()>& on_stopping) {
  engine::Counters counters;
  engine::Worker worker({plan_, *log_, *ownership_, counters, UniqueId, report_,
                         [] { return absl::ToUnixMillis(absl::Now()); }});
  while (!worker.stopping() && !stop_ && ownership_->failure().ok())
    Turn(worker, engine::Time::max());
  on_stopping();
  worker.Stop();
  while (!worker.finished() && !abandoned_) Turn(worker, engine::Time::max());
  // The partitions are free by now, so a slow coordinator delays only this process.
  const engine::Time give_up = steady_clock::now() + settings_.shutdown_timeout / 4;
  while (!worker.offsets_copied() && !abandoned_ && steady_clock::now() < give_up)
    Turn(worker, give_up);

  absl::Status result = ownership_->failure();
  result.Update(worker.result());
  return result;
}

void Driver::Turn(engine::Worker& worker, engine::Time wake_by) {
  const auto phase = [&] {
    return std::tuple(worker.stopping(), worker.finished(),
                      worker.stopping() && worker.offsets_copied());
  };
  const auto phase_before = phase();
  const engine::Time now = steady_clock::now();
  const engine::Wish wish =
      worker.Step(now, [tick = CoarseTick()] { return CoarseTick() != tick; });
  const bool inputs_too = wish.wants_input || now >= inputs_polled_at_ + kPollInputsEvery;
  if (inputs_too) inputs_polled_at_ = now;
  if (log_->Poll(inputs_too) || wish.step_by <= now || phase() != phase_before) return;
  Sleep(std::min({wish.step_by, wake_by, now + kLongestSleep}));
}

void Driver::Disconnect() {
  if (site_ != nullptr) site_->Close();
  log_.reset();
  admin_.reset();
  if (ownership_ != nullptr) ownership_->Close(engine::Time::max()).IgnoreError();
}

void Driver::Stop() {
  stop_ = true;
  Wake();
}

absl::Status Driver::Abandon(engine::Time deadline) {
  abandoned_ = true;
  Stop();
  std::unique_lock lock(mutex_);
  if (site_ != nullptr) site_->Close();
  zookeeper::EphemeralOwnership* ownership = ownership_.get();
  lock.unlock();
  return ownership != nullptr ? ownership->Close(deadline) : absl::OkStatus();
}

void Driver::Wake() {
  const std::lock_guard lock(mutex_);
  has_news_ = true;
  woken_.notify_one();
}

void Driver::Sleep(engine::Time until) {
  std::unique_lock lock(mutex_);
  woken_.wait_until(lock, until, [&] { return has_news_; });
  has_news_ = false;
}

}  // namespace piste::service
