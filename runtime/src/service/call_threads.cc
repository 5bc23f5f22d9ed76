#include "service/call_threads.h"

#include <future>

#include "engine/plan.h"

namespace piste::service {
namespace {

class ThreadErrand final : public engine::Errand {
 public:
  explicit ThreadErrand(std::future<void> end) : end_(std::move(end)) {}
  ThreadErrand(const ThreadErrand&) = delete;
  ThreadErrand& operator=(const ThreadErrand&) = delete;
  ~ThreadErrand() override { end_.wait(); }

  bool ended() const override {
    return end_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  }

 private:
  std::future<void> end_;
};

}  // namespace

bool CallThreads::has_room(const engine::Stream& stream) const {
  const std::lock_guard lock(mutex_);
  const auto found = under_way_.find(&stream);
  return found == under_way_.end() || found->second < stream.concurrency;
}

std::unique_ptr<engine::Errand> CallThreads::Start(const engine::Stream& stream,
                                                   std::function<void()> call) {
  std::promise<void> end;
  std::future<void> ended = end.get_future();
  Lane& lane = Occupy(stream);
  lane.Post([this, &stream, &lane, call = std::move(call), end = std::move(end)]() mutable {
    call();
    Vacate(stream, lane);
    end.set_value();
    worker_.Ring();
  });
  return std::make_unique<ThreadErrand>(std::move(ended));
}

Lane& CallThreads::Occupy(const engine::Stream& stream) {
  const std::lock_guard lock(mutex_);
  if (idle_.empty()) {
    idle_.push_back(&lanes_.emplace_back());
    idle_.back()->Post(prepare_);
  }
  Lane& lane = *idle_.back();
  idle_.pop_back();
  ++under_way_[&stream];
  return lane;
}

void CallThreads::Vacate(const engine::Stream& stream, Lane& lane) {
  const std::lock_guard lock(mutex_);
  --under_way_[&stream];
  idle_.push_back(&lane);
}

}  // namespace piste::service
