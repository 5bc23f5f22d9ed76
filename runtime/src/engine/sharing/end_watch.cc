#include "engine/sharing/end_watch.h"

#include <algorithm>
#include <utility>

namespace piste::engine {

void EndWatch::OnCommit(const Transaction& transaction) {
  for (const Write& write : transaction) {
    if (write.to.partition == Write::kByKey ||
        std::ranges::count(world_.plan.streams, write.to.topic, &Stream::dead_letters) > 0)
      commit_topics_.insert(write.to.topic);
  }
}

void EndWatch::OnCommitOver() {
  if (!commit_topics_.empty()) world_.crew.ending().Post({std::exchange(commit_topics_, {})});
}

// The partition's earlier owner may have published to any topic since we measured its end, and may
// have died before it finished that. Once for each, so that the run ends.
void EndWatch::OnTaken(const PartitionId& partition) {
  if (world_.plan.streams.size() == 1 || !world_.crew.ending().IsFirstTaking(partition)) return;
  Ending::Growth growth{.except_for = partition.processor};
  for (const auto& topic : world_.plan.registered) growth.topics.insert(topic->name);
  world_.crew.ending().Post(growth);
}

bool EndWatch::Advance(bool committing) {
  const std::vector<Ending::Growth> news = world_.crew.ending().Collect(worker_);
  for (const Ending::Growth& growth : news) {
    for (Slot& slot : slots_) {
      if (slot.id().processor == growth.except_for) continue;
      for (const std::string& topic : growth.topics) slot.OnPublished(topic);
    }
  }
  bool happened = !news.empty();
  const auto at_work = [](const Slot& slot) { return slot.active() && !slot.finished(); };
  if (committing || std::ranges::any_of(slots_, at_work)) return happened;
  // Seats are given up even while others are awaited, or two processes that each hold some would
  // wait for each other.
  for (Slot& slot : slots_) {
    if (!slot.finished() || !slot.wanted()) continue;
    slot.Leave();
    happened = true;
  }
  over_ = std::ranges::none_of(slots_, &Slot::assigned) && world_.crew.ending().Rest(worker_);
  return happened;
}

}  // namespace piste::engine
