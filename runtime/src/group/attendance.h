#pragma once

#include <absl/status/status.h>

#include <chrono>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "engine/ports/log.h"
#include "engine/ports/ownership.h"
#include "group/board.h"
#include "group/roll.h"

namespace piste::group {

// One process's part in the fleet, as a state machine with no I/O, threads or clock.
//
// The topic alone says who holds a seat. Any member writes the tombstone of one that is dead: that
// is missing from the roll, or has let its record expire. A record expires only if it was written
// during a rebalance, when the group itself watches nobody. A process that learns of its own death
// starts over under a new name, at the back of every queue.
class Attendance {
 public:
  Attendance(std::string process, std::chrono::milliseconds session_timeout)
      : process_(std::move(process)), timeout_(session_timeout) {}

  void Announce(const engine::Member& self);
  void Want(const engine::PartitionId& partition);
  void Release(const engine::PartitionId& partition);
  void Leave() { leaving_ = true; }

  void Hear(Roll roll, bool rebalancing);
  absl::Status Read(const engine::Record& record, engine::Time now);
  // The topic will be read again from its start.
  void ForgetTopic();

  // Gives the records to append, if any. Until Written, it gives no more.
  engine::RecordQueue Write(engine::Time now);
  // With the last record's offset, or nothing if the outcome is unknown.
  void Written(std::optional<int64_t> offset, engine::Time now);

  std::string name() const;
  engine::Fleet Look(engine::Time now);
  engine::Time lease_end() const;
  // Whether the roll is too old to judge a member by.
  bool needs_roll() const;
  // Since Leave: nothing of ours stands in the topic.
  bool gone() const { return leaving_ && !writing_ && may_stand_.empty(); }

 private:
  struct Wish {
    Ticket ticket = kNewTicket;
    bool sent = false;
    uint64_t tenure = 0;
  };
  // A record of ours.
  struct Sent {
    engine::Time at;
    bool expires;
    std::optional<int64_t> offset;
    bool read_back = false;
  };

  void StartOver();
  void NoteReadBack(engine::Time now);
  engine::Time expiring_since() const;
  engine::Time current_as_of() const;
  bool IsDead(const std::string& name, const Board::Entry& entry) const;
  bool OwnRecordIsDue(engine::Time now) const;
  void PushOwnRecord(engine::RecordQueue& records, engine::Time now);

  const std::string process_;
  const std::chrono::milliseconds timeout_;
  uint64_t life_ = 1;
  std::optional<engine::Member> self_;
  std::map<engine::PartitionId, Wish> wishes_;
  uint64_t last_tenure_ = 0;
  bool changed_ = false;  // Since our last record.
  bool leaving_ = false;

  Roll roll_;
  bool rebalancing_ = false;
  Board board_;

  bool writing_ = false;
  // Under this name, from the last one that has been read back.
  std::deque<Sent> sent_;
  // Our names that have been written and have no tombstone yet.
  std::set<std::string> may_stand_;
  // The names whose tombstones are being written, and those that are written but not yet read.
  std::set<std::string> burying_;
  std::set<std::string> buried_;
};

}  // namespace piste::group
