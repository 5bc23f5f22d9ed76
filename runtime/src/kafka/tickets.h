// What goes with each record through librdkafka, and comes back in its delivery report.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include <piste/delivery.h>

namespace piste::kafka {

struct Round;

struct Ticket {
  Round* round = nullptr;
  OnDelivery on_delivery;  // Null once it has been called.
  size_t bulk = 0;         // What it adds to Sender::bulk_.
  Ticket* next = nullptr;  // For TicketBook.
};

// The records that were sent between two flushes, counted.
struct Round {
  static constexpr size_t kCacheLine = 64;

  uint64_t unsettled() const {
    const uint64_t earlier = settled;
    return sent - earlier;
  }

  // Shared by those that have no callback.
  Ticket plain{.round = this};
  alignas(kCacheLine) std::atomic<uint64_t> sent = 0;
  alignas(kCacheLine) std::atomic<uint64_t> settled = 0;
};

// Owns the tickets that have a callback. librdkafka never reports on a request that is half sent
// when it is closed, so those must be found without it.
class TicketBook {
 public:
  TicketBook() = default;
  TicketBook(const TicketBook&) = delete;
  TicketBook& operator=(const TicketBook&) = delete;
  ~TicketBook() { Gather(); }

  // Any thread may call it, and it takes no lock.
  void Add(std::unique_ptr<Ticket> ticket) {
    Ticket* added = ticket.release();
    added->next = newest_;
    while (!newest_.compare_exchange_weak(added->next, added)) {
    }
  }

  // These two are for the thread that calls the callbacks.
  void FreeUsed() {
    Gather();
    if (tickets_.size() < 2 * kept_) return;
    std::erase_if(tickets_, [](const auto& ticket) { return !ticket->on_delivery; });
    kept_ = tickets_.size();
  }
  std::vector<Ticket*> Unused() {
    Gather();
    std::vector<Ticket*> unused;
    for (const auto& ticket : tickets_) {
      if (ticket->on_delivery) unused.push_back(ticket.get());
    }
    return unused;
  }

 private:
  void Gather() {
    for (Ticket* ticket = newest_.exchange(nullptr); ticket != nullptr; ticket = ticket->next)
      tickets_.emplace_back(ticket);
  }

  std::atomic<Ticket*> newest_ = nullptr;
  std::vector<std::unique_ptr<Ticket>> tickets_;
  size_t kept_ = 0;
};

}  // namespace piste::kafka
