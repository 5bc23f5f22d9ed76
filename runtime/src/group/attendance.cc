#include "group/attendance.h"

#include <fmt/core.h>

#include <algorithm>

#include "errors.h"

namespace piste::group {
namespace {

using engine::Time;

constexpr int kRenewalsPerTimeout = 6;

std::string ProcessOf(const std::string& name) { return name.substr(0, name.rfind('.')); }

}  // namespace

std::string Attendance::name() const { return fmt::format("{}.{}", process_, life_); }

void Attendance::Announce(const engine::Member& self) {
  changed_ |= std::exchange(self_, self) != self;
}

void Attendance::Want(const engine::PartitionId& partition) {
  changed_ |= wishes_.try_emplace(partition).second;
}

void Attendance::Release(const engine::PartitionId& partition) {
  changed_ |= wishes_.erase(partition) > 0;
}

void Attendance::Hear(Roll roll, bool rebalancing) {
  if (roll.stay != roll_.stay) StartOver();
  roll_ = std::move(roll);
  rebalancing_ = rebalancing;
}

absl::Status Attendance::Read(const engine::Record& record, Time now) {
  PISTE_RETURN_IF_ERROR(board_.Read(record, now));
  buried_.erase(std::string(record.key));
  if (record.key == name()) {
    if (engine::IsNull(record.value)) StartOver();
    // A write that had failed has landed after all, on top of a newer one.
    changed_ |= !writing_ && !sent_.empty() && record.offset > sent_.back().offset;
  }
  NoteReadBack(now);
  return absl::OkStatus();
}

void Attendance::ForgetTopic() {
  board_ = {};
  buried_.clear();
  StartOver();
}

void Attendance::StartOver() {
  if (sent_.empty() && !board_.struck(name())) return;
  board_.Strike(name());
  ++life_;
  sent_.clear();
  for (auto& [partition, wish] : wishes_) wish = {};
}

engine::RecordQueue Attendance::Write(Time now) {
  engine::RecordQueue records;
  if (writing_) return records;
  burying_ = may_stand_;
  if (!leaving_) {
    burying_.erase(name());
    for (const auto& [name, entry] : board_.entries()) {
      if (IsDead(name, entry) && !buried_.contains(name)) burying_.insert(name);
    }
  }
  for (const std::string& name : burying_) records.Push({.key = name});
  if (OwnRecordIsDue(now)) PushOwnRecord(records, now);
  writing_ = !records.empty();
  return records;
}

bool Attendance::IsDead(const std::string& name, const Board::Entry& entry) const {
  if (roll_.stay == 0 || name == this->name()) return false;
  // A member writes only after it has joined, so a roll that is younger than its record has it.
  const bool missing = entry.first_read < roll_.asked && !roll_.processes.contains(ProcessOf(name));
  return missing || entry.expires <= current_as_of() || board_.struck(name);
}

bool Attendance::needs_roll() const {
  return roll_.stay != 0 && std::ranges::any_of(board_.entries(), [&](const auto& entry) {
           return entry.second.first_read >= roll_.asked &&
                  !roll_.processes.contains(ProcessOf(entry.first));
         });
}

bool Attendance::OwnRecordIsDue(Time now) const {
  if (leaving_ || !self_ || roll_.stay == 0) return false;
  // A newcomer could not work on a seat that it won without a lease.
  if (sent_.empty()) return roll_.heard > now - timeout_ / 2;
  if (changed_ || sent_.back().expires != rebalancing_) return true;
  const Time last = sent_.back().at;
  if (rebalancing_ && now >= last + timeout_ / kRenewalsPerTimeout) return true;
  // Reading back a record of our own proves that another's silence is not our own deafness.
  return std::ranges::any_of(board_.entries(), [&](const auto& entry) {
    return last < entry.second.expires && entry.second.expires <= now;
  });
}

void Attendance::PushOwnRecord(engine::RecordQueue& records, Time now) {
  std::map<engine::PartitionId, Ticket> wants;
  for (auto& [partition, wish] : wishes_) {
    wants[partition] = wish.ticket;
    wish.sent = true;
  }
  const auto expires = rebalancing_ ? timeout_ : std::chrono::milliseconds(0);
  records.Push({.key = name(), .value = EncodePresence(*self_, wants, expires)});
  sent_.push_back({.at = now, .expires = rebalancing_});
  may_stand_.insert(name());
  changed_ = false;
}

void Attendance::Written(std::optional<int64_t> offset, Time now) {
  writing_ = false;
  if (!offset) {
    changed_ = true;
    return;
  }
  for (const std::string& name : burying_) {
    may_stand_.erase(name);
    if (board_.entries().contains(name)) buried_.insert(name);
  }
  if (sent_.empty() || sent_.back().offset || leaving_) return;
  sent_.back().offset = offset;
  for (auto& [partition, wish] : wishes_) {
    if (wish.sent && wish.ticket == kNewTicket) wish.ticket = *offset;
  }
  NoteReadBack(now);
}

void Attendance::NoteReadBack(Time now) {
  // Another member may be writing our tombstone just now, so the lease must not come back.
  if (expiring_since() <= now - timeout_) return StartOver();
  const auto last = std::find_if(sent_.rbegin(), sent_.rend(), [&](const Sent& sent) {
    return sent.offset && *sent.offset < board_.next_offset();
  });
  if (last == sent_.rend()) return;
  last->read_back = true;
  sent_.erase(sent_.begin(), std::prev(last.base()));
}

// When we sent the first expiring record that may be the last that the others have.
Time Attendance::expiring_since() const {
  const auto expiring = std::ranges::find_if(sent_, &Sent::expires);
  return expiring != sent_.end() ? expiring->at : Time::max();
}

// The board has all that was written before then.
Time Attendance::current_as_of() const {
  return !sent_.empty() && sent_.front().read_back ? sent_.front().at : Time::min();
}

Time Attendance::lease_end() const {
  if (leaving_ || roll_.stay == 0 || current_as_of() == Time::min()) return Time::min();
  return std::min(roll_.heard, expiring_since()) + engine::LeaseWithin(timeout_);
}

engine::Fleet Attendance::Look(Time now) {
  engine::Fleet fleet{.self = name()};
  if (current_as_of() == Time::min()) return fleet;
  for (const auto& [name, entry] : board_.entries()) {
    if (entry.member) fleet.members[name] = *entry.member;
  }
  auto holders = board_.Holders();
  for (auto& [partition, wish] : wishes_) {
    const auto holder = holders.find(partition);
    if (holder == holders.end() || holder->second.name != fleet.self ||
        holder->second.ticket != wish.ticket) {
      wish.tenure = 0;
      continue;
    }
    if (wish.tenure == 0) wish.tenure = ++last_tenure_;
    fleet.seats[partition] = {.tenure = wish.tenure, .member = fleet.self};
  }
  for (const auto& [partition, holder] : holders) {
    if (holder.name == fleet.self || !self_->processors.contains(partition.processor)) continue;
    const engine::Member& member = fleet.members.at(holder.name);
    fleet.seats[partition] = engine::Seat::HeldBy(holder.name, member.host, member.pid);
  }
  if (now >= lease_end()) fleet.members.erase(fleet.self);
  return fleet;
}

}  // namespace piste::group
