#pragma once

#include <absl/status/status.h>

#include <atomic>
#include <memory>
#include <utility>

namespace piste::engine {

// The answer to a request, which an adapter gives later, from any thread. Copies share the answer.
// To lose interest in it, drop it.
template <class Result = absl::Status>
class Reply {
 public:
  // Stands for no request.
  Reply() = default;
  static Reply Pending() { return Reply(std::make_shared<Shared>()); }

  bool asked() const { return shared_ != nullptr; }
  bool ready() const { return asked() && shared_->ready.load(std::memory_order_acquire); }

  void Give(Result result) const {
    shared_->result = std::move(result);
    shared_->ready.store(true, std::memory_order_release);
  }

  // Once it is ready. Afterwards this stands for no request again.
  Result Take() { return std::move(std::exchange(shared_, nullptr)->result); }

 private:
  struct Shared {
    Result result;
    std::atomic<bool> ready = false;
  };

  explicit Reply(std::shared_ptr<Shared> shared) : shared_(std::move(shared)) {}

  std::shared_ptr<Shared> shared_;
};

}  // namespace piste::engine
