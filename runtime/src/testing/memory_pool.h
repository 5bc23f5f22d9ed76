#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "engine/plan.h"
#include "engine/ports/call_pool.h"

namespace piste::testing {

// Concurrent calls with no threads. Each is made at once, or else when the test says so.
class MemoryPool final : public engine::CallPool {
 public:
  bool has_room(const engine::Stream& stream) const override {
    return std::cmp_less(std::ranges::count(waiting_, &stream, &Waiting::stream),
                         stream.concurrency);
  }

  std::unique_ptr<engine::Errand> Start(const engine::Stream& stream,
                                        std::function<void()> call) override {
    auto errand = std::make_unique<Waiting>(*this, stream, std::move(call));
    waiting_.push_back(errand.get());
    if (!holds_calls) Make(waiting_.size() - 1);
    return errand;
  }

  size_t waiting() const { return waiting_.size(); }
  // The calls that wait are numbered from the oldest.
  void Make(size_t number) {
    Waiting* errand = waiting_.at(number);
    std::erase(waiting_, errand);
    std::exchange(errand->call, nullptr)();
  }

  bool holds_calls = false;

 private:
  struct Waiting final : engine::Errand {
    Waiting(MemoryPool& pool, const engine::Stream& stream, std::function<void()> call)
        : pool(pool), stream(&stream), call(std::move(call)) {}
    Waiting(const Waiting&) = delete;
    Waiting& operator=(const Waiting&) = delete;
    ~Waiting() override { std::erase(pool.waiting_, this); }

    bool ended() const override { return call == nullptr; }

    MemoryPool& pool;
    const engine::Stream* stream;
    std::function<void()> call;
  };

  std::vector<Waiting*> waiting_;
};

}  // namespace piste::testing
