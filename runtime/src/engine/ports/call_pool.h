// What the engine needs of threads.
#pragma once

#include <functional>
#include <memory>

namespace piste::engine {

struct Stream;

// A call that is being made beside the worker. Destroying it waits for its end.
class Errand {
 public:
  virtual ~Errand() = default;
  // If so, all that the call wrote can be read.
  virtual bool ended() const = 0;
};

// Makes one worker's concurrent calls. The end of each is news for the worker.
class CallPool {
 public:
  virtual ~CallPool() = default;
  // Whether fewer of the processor's calls are under way than its concurrency allows.
  virtual bool has_room(const Stream& stream) const = 0;
  // Only if there is room. The call begins at once.
  virtual std::unique_ptr<Errand> Start(const Stream& stream, std::function<void()> call) = 0;
};

}  // namespace piste::engine
