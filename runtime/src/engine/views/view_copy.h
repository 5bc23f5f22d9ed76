#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <utility>

namespace piste::engine {

class ViewRows;

// Where a view's loader meets its readers. A reader takes a ticket, and is given the rows when they
// hold all that the topic did at that moment. Any thread may call it.
class ViewCopy {
 public:
  using Ticket = uint64_t;
  // Everybody has this one. It is served by the first load.
  static constexpr Ticket kFirstTicket = 1;

  // `wake` has the other side stepped soon.
  explicit ViewCopy(std::function<void()> wake = [] {}) : wake_(std::move(wake)) {}

  Ticket Demand() {
    const std::lock_guard lock(mutex_);
    wake_();
    return ++demanded_;
  }
  // Null until the ticket is served.
  std::shared_ptr<const ViewRows> RowsFor(Ticket ticket) const {
    const std::lock_guard lock(mutex_);
    return served_ >= ticket ? rows_ : nullptr;
  }

  Ticket demanded() const {
    const std::lock_guard lock(mutex_);
    return demanded_;
  }
  // All tickets up to this one, and no others: 0 makes every reader wait. Gives whether it is news.
  bool Serve(Ticket ticket, std::shared_ptr<const ViewRows> rows) {
    const std::lock_guard lock(mutex_);
    rows_.swap(rows);
    if (std::exchange(served_, ticket) == ticket) return false;
    wake_();
    return true;
  }

 private:
  const std::function<void()> wake_;
  mutable std::mutex mutex_;
  Ticket demanded_ = kFirstTicket;
  Ticket served_ = 0;
  std::shared_ptr<const ViewRows> rows_;
};

}  // namespace piste::engine
