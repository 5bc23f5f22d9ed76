#pragma once

#include <absl/status/status.h>

#include <chrono>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>

#include "engine/ports/log.h"
#include "engine/ports/ownership.h"

namespace piste::group {

// A want's place in the queue for its seat: the offset of the first record that had it. Later
// records repeat it, so compaction changes no queue.
using Ticket = int64_t;
// Stands for the offset of the record that is being written.
inline constexpr Ticket kNewTicket = -1;

// What a member writes of itself.
std::string EncodePresence(const engine::Member& member,
                           const std::map<engine::PartitionId, Ticket>& wants,
                           std::chrono::milliseconds expires);

// What the fleet topic says, as far as it has been read.
class Board {
 public:
  struct Entry {
    // Nothing for a record that does not count, and only waits for its tombstone.
    std::optional<engine::Member> member;
    std::map<engine::PartitionId, Ticket> wants;
    engine::Time first_read;
    engine::Time expires = engine::Time::max();
  };
  struct Holder {
    std::string name;
    Ticket ticket;
  };

  // Fails only for a format that is too new.
  absl::Status Read(const engine::Record& record, engine::Time now);
  // No record of that name counts any more, though one may still be on its way to the topic.
  void Strike(const std::string& name);
  bool struck(const std::string& name) const;

  const std::map<std::string, Entry>& entries() const { return entries_; }
  int64_t next_offset() const { return next_offset_; }
  // For each seat that is wanted, the member with the earliest ticket.
  std::map<engine::PartitionId, Holder> Holders() const;

 private:
  std::map<std::string, Entry> entries_;
  std::deque<std::string> struck_;  // The latest.
  int64_t next_offset_ = 0;
};

}  // namespace piste::group
