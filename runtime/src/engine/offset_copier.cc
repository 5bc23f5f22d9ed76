#include "engine/offset_copier.h"

#include <algorithm>
#include <utility>

#include "errors.h"

namespace piste::engine {
namespace {

constexpr std::chrono::milliseconds kCopyEvery(500);

}  // namespace

void OffsetCopier::Note(const std::string& group, const Offsets& offsets) {
  for (const auto& [partition, offset] : offsets) groups_[group].waiting[partition] = offset;
}

void OffsetCopier::Forget(const std::string& group, int32_t partition) {
  for (Offsets* offsets : {&groups_[group].waiting, &groups_[group].sent}) {
    std::erase_if(*offsets,
                  [&](const auto& offset) { return offset.first.partition == partition; });
  }
}

Time OffsetCopier::Advance(Time now, bool hurry) {
  Time again = Time::max();
  for (auto& [name, group] : groups_) {
    if (group.reply.ready()) Settle(name, group);
    if (group.reply.asked() || group.waiting.empty()) continue;
    if (now < group.next_copy && !hurry) {
      again = std::min(again, group.next_copy);
      continue;
    }
    group.sent = std::exchange(group.waiting, {});
    group.reply = world_.log.CopyOffsets(name, group.sent);
    group.next_copy = now + kCopyEvery;
  }
  return again;
}

bool OffsetCopier::idle() const {
  return std::ranges::all_of(groups_, [](const auto& group) {
    return group.second.waiting.empty() && !group.second.reply.asked();
  });
}

void OffsetCopier::Settle(const std::string& name, Group& group) const {
  const absl::Status copied = group.reply.Take();
  if (IsTransient(copied)) {
    group.waiting.merge(group.sent);
  } else if (!copied.ok() && !std::exchange(group.warned, true)) {
    world_.report(Severity::kWarning,
                  fmt::format("the consumer group {} will show a false lag, though processing is "
                              "unharmed: {}",
                              name, Cause(copied)));
  }
}

}  // namespace piste::engine
