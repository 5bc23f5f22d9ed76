#include "engine/offset_copier.h"

#include <algorithm>
#include <utility>

#include "errors.h"

namespace piste::engine {
namespace {

constexpr std::chrono::milliseconds kCopyEvery(500);
constexpr std::chrono::seconds kLookEvery(3);

void ErasePartition(Offsets& offsets, int32_t partition) {
  std::erase_if(offsets, [&](const auto& offset) { return offset.first.partition == partition; });
}

}  // namespace

void OffsetCopier::Watch(const std::string& group, int32_t partition, const Offsets& offsets) {
  groups_[group].running.insert(partition);
  for (const auto& [input, offset] : offsets) groups_[group].inherited[input] = offset;
}

void OffsetCopier::Unwatch(const std::string& group, int32_t partition) {
  groups_[group].running.erase(partition);
  ErasePartition(groups_[group].watched, partition);
}

void OffsetCopier::Note(const std::string& group, const Offsets& offsets) {
  Group& noted = groups_[group];
  for (const auto& [partition, offset] : offsets) {
    noted.waiting[partition] = offset;
    if (noted.running.contains(partition.partition)) noted.watched[partition] = offset;
  }
}

void OffsetCopier::Forget(const std::string& group, int32_t partition) {
  ErasePartition(groups_[group].waiting, partition);
  ErasePartition(groups_[group].sent, partition);
}

Time OffsetCopier::Advance(Time now, bool hurry) {
  Time again = Time::max();
  for (auto& [name, group] : groups_) {
    if (group.reply.ready()) Settle(name, group);
    const bool looked = group.look.ready();
    if (looked) WarnOfMoves(name, group);
    if (group.reply.asked() || group.look.asked()) continue;
    const auto was_looked_at = [&seen = group.looked_at](const auto& offset) {
      return seen.contains(offset.first);
    };
    if (group.waiting.empty()) {
      // No wish to be stepped: an idle worker is, often enough.
      if (!hurry && now >= group.next_look) Look(name, group, now);
    } else if ((looked || hurry) && std::ranges::all_of(group.waiting, was_looked_at)) {
      group.sent = std::exchange(group.waiting, {});
      group.reply = world_.log.CopyOffsets(name, group.sent);
      group.next_copy = now + kCopyEvery;
    } else if (hurry || now >= group.next_copy) {
      Look(name, group, now);
    } else {
      again = std::min(again, group.next_copy);
    }
  }
  return again;
}

bool OffsetCopier::idle() const {
  return std::ranges::all_of(groups_, [](const auto& group) {
    return group.second.waiting.empty() && !group.second.reply.asked();
  });
}

void OffsetCopier::Look(const std::string& name, Group& group, Time now) const {
  std::set<TopicPartition>& partitions = group.looked_at = {};
  for (const Offsets* offsets : {&group.watched, &group.waiting}) {
    for (const auto& [partition, offset] : *offsets) partitions.insert(partition);
  }
  // A group that refuses copies is not worth watching.
  group.next_look = group.warned ? Time::max() : now + kLookEvery;
  if (!partitions.empty())
    group.look = world_.log.ReadForeignOffsets(name, {partitions.begin(), partitions.end()});
}

void OffsetCopier::WarnOfMoves(const std::string& name, Group& group) const {
  std::string moves;
  int count = 0;
  for (const auto& [partition, moved_to] : group.look.Take().value_or(Offsets())) {
    if (group.watched.contains(partition))
      group.waiting.emplace(partition, group.watched[partition]);
    if (!group.waiting.contains(partition)) continue;
    const int64_t ours = group.waiting[partition];
    const auto start = group.inherited.find(partition);
    const bool no_news =
        moved_to == ours || (start != group.inherited.end() && moved_to == start->second);
    if (no_news || group.warned) continue;
    group.inherited[partition] = moved_to;
    if (++count > 1) continue;
    moves = fmt::format("topic {} partition {} to {}, where the journal has {}", partition.topic,
                        partition.partition, moved_to, ours);
  }
  if (count == 0) return;
  world_.report(
      Severity::kWarning,
      fmt::format("another program has moved the offsets of the consumer group {} ({}{}). The "
                  "journal rules, so that has no effect and is being undone. To move the app, run "
                  "`piste reset {} --processor {}`",
                  name, moves, count > 1 ? fmt::format(", and {} more", count - 1) : "",
                  world_.plan.app, name.substr(name.rfind('.') + 1)));
}

void OffsetCopier::Settle(const std::string& name, Group& group) const {
  const absl::Status copied = group.reply.Take();
  if (copied.ok()) {
    for (const auto& [partition, offset] : group.sent) group.inherited.erase(partition);
  } else if (IsTransient(copied)) {
    group.waiting.merge(group.sent);
  } else if (!std::exchange(group.warned, true)) {
    world_.report(Severity::kWarning,
                  fmt::format("the consumer group {} will show a false lag, though processing is "
                              "unharmed: {}",
                              name, Cause(copied)));
  }
}

}  // namespace piste::engine
