// When a task wants a checkpoint, and what it puts in one.
#include <algorithm>
#include <utility>

#include "engine/task/task.h"
#include "errors.h"
#include "state/journal_keys.h"

namespace piste::engine {
namespace {

// Readers have waited through a start or a takeover, so the first outputs go soon, even when
// behind.
constexpr Duration kFirstLinger = std::chrono::milliseconds(1);

}  // namespace

Time Task::checkpoint_due() const {
  if (needs_proof()) return Time::min();
  if (!changed_at_) {
    // An idle app writes nothing. The next owner can work out how far the clock has run on.
    const bool ran_on = time_ && time_->clock().now() != cut_clock_ && !trouble_;
    return !ran_on ? Time::max() : reached_goal() ? Time::min() : kWhenAsked;
  }
  if (!may_process_ || trouble_ || reached_goal() || caller_.awaits_cut()) return *changed_at_;
  const Policy& policy = world_.plan.policy;
  const Time latest = *changed_at_ + policy.interval;
  if (published_at_ && database_ && !policy.linger_with_flush)
    return std::min(latest, std::max(*published_at_ + policy.linger, database_->rested_at()));
  if (!published_at_ || (stream_.wiring.overrides_flush && !policy.linger_with_flush))
    return latest;
  if (!has_published_)
    return std::min(latest, *published_at_ + std::min(policy.linger, kFirstLinger));
  return backing_off_ || inputs_.caught_up() ? std::min(latest, *published_at_ + policy.linger)
                                             : latest;
}

std::optional<stored::Anchor> Task::Cut(Transaction& transaction) {
  instance_.state->StartNoting(0);
  if (time_) time_->BeginFlush();
  const absl::Status flushed = Flush();
  stored::Clock clock;
  // Only the cache can throw.
  if (time_ && flushed.ok())
    Guarded([&] {
      clock = time_->Store();
      return absl::OkStatus();
    }).IgnoreError();
  if (caller_.CacheFailed()) return std::nullopt;
  if (!flushed.ok()) {
    Fail(Within("Flush failed", flushed));
    return std::nullopt;
  }
  if (absl::Status saved = instance_.state->SaveChanges(journal_); !saved.ok()) {
    const bool tried = std::exchange(failures_.save_each_call, true);
    trouble_ = {tried ? Trouble::kDropAndStop : Trouble::kReplay, std::move(saved)};
    spoilt_ = true;
    return std::nullopt;
  }
  stored::Anchor position;
  position.set_journal_id(journal_id_);
  position.set_value(CurrentPosition(clock).SerializeAsString());
  journal_.Push(
      {.key = state::EncodeKey({state::JournalKey::kPosition}), .value = position.value()});
  caller_.call().TakeOutputs(transaction);
  transaction.push_back({{stream_.journal, partition_.number()}, std::exchange(journal_, {})});

  inputs_.Settle();
  if (detour_) detour_->Settle();
  caller_.OnCut();
  if (time_) cut_clock_ = time_->clock().now();
  has_published_ |= published_at_.has_value();
  uncut_records_ = 0;
  changed_at_ = published_at_ = std::nullopt;
  return position;
}

absl::Status Task::Flush() {
  if (database_) return database_->Cut(uncut_records_);
  if (uncut_records_ == 0 || !stream_.wiring.overrides_flush) return absl::OkStatus();
  Checkpoint::Offsets by_topic;
  for (const auto& [input, offset] : inputs_.offsets()) by_topic[input.topic] = offset;
  return Guarded([&] { return instance_.processor->Flush({partition_, std::move(by_topic)}); });
}

stored::Position Task::CurrentPosition(const stored::Clock& clock) const {
  stored::Position position;
  position.set_format(state::kFormat);
  position.set_journal_id(journal_id_);
  position.set_partitions(stream_.partitions);
  if (instance_.position.has_lineage()) *position.mutable_lineage() = instance_.position.lineage();
  inputs_.Describe(position);
  instance_.state->Describe(position);
  if (time_) *position.mutable_clock() = clock;
  if (detour_) detour_->Describe(position);
  return position;
}

void Task::OnCommitted() {
  may_process_ = true;
  if (database_) database_->OnCommitted();
  if (needs_proof()) trouble_->remedy = Trouble::kDropAndStop;
}

}  // namespace piste::engine
