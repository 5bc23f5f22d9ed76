#include "service/runtime.h"

#include <condition_variable>
#include <utility>

#include "errors.h"
#include "service/driver.h"
#include "service/logging.h"

namespace piste::service {
namespace {

// On a worker's thread, which is where user code is called: the state of its runtime.
thread_local const void* driven_here = nullptr;

}  // namespace

struct Runtime::Shared {
  template <class Change>
  void Announce(const Change& change) {
    const std::lock_guard lock(mutex);
    change();
    changed.notify_all();
  }

  void NoteStopping() {
    Announce([&] { stopping_since = stopping_since.value_or(std::chrono::steady_clock::now()); });
  }

  void Drive() {
    absl::Status status = Guarded([&] { return driver->Connect(); });
    Announce([&] { connection = status; });
    if (status.ok())
      status = Guarded([&] {
        return driver->Run(
            {.on_thread = [&] { driven_here = this; }, .on_stopping = [&] { NoteStopping(); }});
      });
    NoteStopping();
    Announce([&] { outcome = status; });
    driver->Disconnect();
    Announce([&] { disconnected = true; });
  }

  std::mutex mutex;
  std::condition_variable changed;
  std::unique_ptr<Driver> driver;
  std::optional<absl::Status> connection;
  std::optional<engine::Time> stopping_since;
  std::optional<absl::Status> outcome;
  bool disconnected = false;
};

Runtime::Runtime() : shared_(std::make_shared<Shared>()) {}

Runtime::~Runtime() {
  Stop();
  Wait().IgnoreError();
}

absl::Status Runtime::Start(const Blueprint& blueprint) {
  // Before the lock, which a Wait holds for as long as the app runs.
  if (started_.exchange(true)) return absl::FailedPreconditionError("an App starts only once");
  const std::lock_guard waiting(waiting_);
  absl::StatusOr<engine::Plan> draft = Draft(blueprint);
  if (!draft.ok()) return *(result_ = draft.status());

  const absl::StatusOr<engine::Report> log = OpenLog(blueprint.settings);
  if (!log.ok()) return *(result_ = log.status());

  std::unique_lock lock(shared_->mutex);
  if (shared_->stopping_since) return *(result_ = absl::OkStatus());
  timeout_ = blueprint.settings.shutdown_timeout;
  shared_->driver = std::make_unique<Driver>(blueprint.settings, *std::move(draft), *log);
  thread_ = std::thread([shared = shared_] { shared->Drive(); });
  shared_->changed.wait(lock, [&] { return shared_->connection || shared_->stopping_since; });
  if (shared_->connection.value_or(absl::OkStatus()).ok()) return absl::OkStatus();
  lock.unlock();
  return *(result_ = AwaitEnd());
}

void Runtime::Stop() {
  shared_->NoteStopping();
  const std::lock_guard lock(shared_->mutex);
  if (shared_->driver != nullptr) shared_->driver->Stop();
}

bool Runtime::stopping() const {
  const std::lock_guard lock(shared_->mutex);
  return shared_->stopping_since.has_value();
}

absl::Status Runtime::Wait() {
  if (driven_here == shared_.get())
    return absl::FailedPreconditionError("a processor cannot wait for its own App to end");
  const std::lock_guard waiting(waiting_);
  if (thread_.joinable()) result_ = AwaitEnd();
  return result_.value_or(absl::FailedPreconditionError("the App has not been started"));
}

absl::Status Runtime::AwaitEnd() {
  std::unique_lock lock(shared_->mutex);
  shared_->changed.wait(lock, [&] { return shared_->stopping_since.has_value(); });
  // The timeout is shared out: the last checkpoint, then the seats, and a little for the exit.
  const engine::Time checkpoint_by = *shared_->stopping_since + timeout_ * 8 / 10;
  const engine::Time end_by = *shared_->stopping_since + timeout_ * 9 / 10;
  shared_->changed.wait_until(lock, checkpoint_by, [&] { return shared_->outcome.has_value(); });
  absl::Status result = shared_->outcome.value_or(absl::DeadlineExceededError(
      "stopping took longer than shutdown.timeout, as a server is away or a handler is slow. The "
      "next owner goes on from the last checkpoint"));
  lock.unlock();

  const absl::Status freed = shared_->driver->Abandon(end_by);
  result.Update(Within("the partitions stay taken until the session times out", freed));

  lock.lock();
  const bool disconnected =
      shared_->changed.wait_until(lock, end_by, [&] { return shared_->disconnected; });
  lock.unlock();
  if (disconnected) {
    thread_.join();
  } else {
    thread_.detach();
  }
  return result;
}

}  // namespace piste::service
