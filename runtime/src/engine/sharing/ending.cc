#include "engine/sharing/ending.h"

#include <algorithm>
#include <utility>

namespace piste::engine {

void Ending::Post(const Growth& growth) {
  const std::lock_guard lock(mutex_);
  for (Mailbox& mailbox : mailboxes_) {
    mailbox.news.push_back(growth);
    mailbox.resting = false;
  }
  wake_all_();
}

std::vector<Ending::Growth> Ending::Collect(int32_t worker) {
  const std::lock_guard lock(mutex_);
  return std::exchange(mailboxes_[worker].news, {});
}

bool Ending::IsFirstTaking(const PartitionId& partition) {
  const std::lock_guard lock(mutex_);
  return taken_.insert(partition).second;
}

bool Ending::Rest(int32_t worker) {
  const std::lock_guard lock(mutex_);
  Mailbox& own = mailboxes_[worker];
  const bool was_resting = std::exchange(own.resting, own.news.empty());
  const bool all = std::ranges::all_of(mailboxes_, &Mailbox::resting);
  if (all && !was_resting) wake_all_();
  return all;
}

}  // namespace piste::engine
