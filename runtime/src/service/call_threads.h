#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "alarm.h"
#include "engine/ports/call_pool.h"
#include "lane.h"

namespace piste::service {

// A thread for each call that is under way. Threads are made as they are needed, and used again.
class CallThreads final : public engine::CallPool {
 public:
  // `prepare` is called on each new thread.
  CallThreads(Alarm& worker, std::function<void()> prepare)
      : worker_(worker), prepare_(std::move(prepare)) {}

  bool has_room(const engine::Stream& stream) const override;
  std::unique_ptr<engine::Errand> Start(const engine::Stream& stream,
                                        std::function<void()> call) override;

 private:
  Lane& Occupy(const engine::Stream& stream);
  void Vacate(const engine::Stream& stream, Lane& lane);

  Alarm& worker_;
  const std::function<void()> prepare_;
  mutable std::mutex mutex_;
  std::map<const engine::Stream*, size_t> under_way_;
  std::vector<Lane*> idle_;
  std::deque<Lane> lanes_;
};

}  // namespace piste::service
