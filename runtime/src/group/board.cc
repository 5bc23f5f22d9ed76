#include "group/board.h"

#include <algorithm>

#include "errors.h"
#include "piste_group.pb.h"
#include "state/journal_keys.h"

namespace piste::group {
namespace {

constexpr size_t kStrikesRemembered = 256;
// Kafka's sessions are no longer than this.
constexpr int64_t kLongestExpiryMs = INT32_MAX;

}  // namespace

std::string EncodePresence(const engine::Member& member,
                           const std::map<engine::PartitionId, Ticket>& wants,
                           std::chrono::milliseconds expires) {
  stored::Presence presence;
  presence.set_format(state::kFormat);
  presence.set_announcement(engine::EncodeMember(member));
  presence.set_expires_ms(expires.count());
  for (const auto& [partition, ticket] : wants) {
    stored::Presence::Want& want = *presence.add_wants();
    want.set_processor(partition.processor);
    want.set_partition(partition.number);
    if (ticket != kNewTicket) want.set_since(ticket);
  }
  return presence.SerializeAsString();
}

absl::Status Board::Read(const engine::Record& record, engine::Time now) {
  next_offset_ = record.offset + 1;
  const std::string name(record.key);
  if (engine::IsNull(record.value)) {
    entries_.erase(name);
    Strike(name);
    return absl::OkStatus();
  }
  Entry& entry = entries_.try_emplace(name, Entry{.first_read = now}).first->second;
  entry = {.first_read = entry.first_read};
  stored::Presence presence;
  if (struck(name) ||
      !presence.ParseFromArray(record.value.data(), static_cast<int>(record.value.size()))) {
    return absl::OkStatus();
  }
  PISTE_RETURN_IF_ERROR(Within(fmt::format("offset {} of the fleet topic", record.offset),
                               state::CheckFormat(presence.format())));
  entry.member = engine::DecodeMember(presence.announcement());
  for (const stored::Presence::Want& want : presence.wants())
    entry.wants[{want.processor(), want.partition()}] =
        want.has_since() ? want.since() : record.offset;
  if (presence.expires_ms() > 0)
    entry.expires =
        now + std::chrono::milliseconds(std::min(presence.expires_ms(), kLongestExpiryMs));
  return absl::OkStatus();
}

void Board::Strike(const std::string& name) {
  if (const auto entry = entries_.find(name); entry != entries_.end()) entry->second.member.reset();
  if (struck(name)) return;
  struck_.push_back(name);
  if (struck_.size() > kStrikesRemembered) struck_.pop_front();
}

bool Board::struck(const std::string& name) const {
  return std::ranges::find(struck_, name) != struck_.end();
}

std::map<engine::PartitionId, Board::Holder> Board::Holders() const {
  std::map<engine::PartitionId, Holder> holders;
  for (const auto& [name, entry] : entries_) {
    if (!entry.member) continue;
    for (const auto& [partition, ticket] : entry.wants) {
      Holder& holder = holders.try_emplace(partition, Holder{name, ticket}).first->second;
      if (ticket < holder.ticket) holder = {name, ticket};
    }
  }
  return holders;
}

}  // namespace piste::group
