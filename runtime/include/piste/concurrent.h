// A processor for slow calls: no state, and many records at once.
#pragma once

#include <absl/status/status.h>

#include <piste/processor.h>

namespace piste {

template <class T>
class HandlesConcurrently : public Handles<T> {
 public:
  // Called on many threads at once. The calls for one key come one after another, in order.
  virtual absl::Status Process(const T& message, Context& context) const = 0;

 protected:
  ~HandlesConcurrently() = default;

 private:
  // If the compiler says that you override this, declare your Process `const`.
  absl::Status Process(const T& message, Context& context) final {
    return static_cast<const HandlesConcurrently&>(*this).Process(message, context);
  }
};

// Restore runs before any Process, and may open connections. There is no Flush.
class StatelessProcessor : public Processor {
 public:
  absl::Status Flush(const Checkpoint& /*checkpoint*/) final { return absl::OkStatus(); }
};

// Derive from this with one type for each Process overload. Outputs are published exactly once, in
// the order of the input. A call is made again if the process dies before it is committed.
template <class... Messages>
class ConcurrentProcessor : public StatelessProcessor, public HandlesConcurrently<Messages>... {};

}  // namespace piste
