#include "engine/database/database_keeper.h"

#include <algorithm>
#include <utility>

#include "engine/sharing/crew.h"
#include "engine/takeover/claims.h"
#include "errors.h"
#include "state/journal_keys.h"

namespace piste::engine {
namespace {

constexpr std::string_view kCannotCatchUp = "the database cannot catch up";

}  // namespace

DatabaseKeeper::DatabaseKeeper(const World& world, const Stream& stream, Partition partition,
                               Processor& host, const Inputs::Input& input, Failures& failures)
    : world_(world),
      stream_(stream),
      partition_(partition),
      id_{stream.wiring.name, partition.number()},
      parts_(stream.wiring.database(host)),
      input_(input),
      failures_(failures),
      progress_(world.log, input.feed.partition(), parts_) {}

absl::Status DatabaseKeeper::Restore(const std::string& journal_id) {
  PISTE_RETURN_IF_ERROR(progress_.Load(input_.feed.placed()));
  std::optional<stored::DatabaseProgress> unreset = progress_.value();
  if (unreset->has_origin_offset() || !unreset->has_before_reset()) unreset.reset();
  NotePosition(0);
  journal_.set_format(state::kFormat);
  journal_.set_journal_id(journal_id);
  *journal_.mutable_input() = input_.feed.position();
  journal_.set_records(progress_.value().records());

  PISTE_ASSIGN_OR_RETURN(const std::string bytes, parts_.guest.Restore(partition_));
  absl::StatusOr<stored::DatabasePosition> position = Understand(bytes);
  if (!position.ok()) return Within("the database's position is refused", position.status());
  if (position->records() < journal_.records())
    return Within(kCannotCatchUp, StartReplay(*std::move(position), unreset));
  BecomeLevel();
  return absl::OkStatus();
}

absl::StatusOr<stored::DatabasePosition> DatabaseKeeper::Understand(
    const std::string& bytes) const {
  stored::DatabasePosition position;
  if (bytes.empty()) return position;
  if (!position.ParseFromString(bytes) || position.format() == 0) {
    return absl::DataLossError(
        "it is not one that piste has made. Store checkpoint.position() as bytes, unchanged");
  }
  PISTE_RETURN_IF_ERROR(state::CheckFormat(position.format()));
  if (position.journal_id() != journal_.journal_id()) {
    return absl::FailedPreconditionError(
        fmt::format("it is from another journal than partition {} of {}. Use this app's own "
                    "database, or empty it",
                    id_.number, stream_.journal));
  }
  if (position.records() > journal_.records()) {
    return absl::DataLossError(fmt::format(
        "it is {} records ahead of the journal {}, so Kafka has lost checkpoints. Restore an "
        "earlier backup of the database",
        position.records() - journal_.records(), stream_.journal));
  }
  return position;
}

// Until the first checkpoint after a reset, all that the database can lack lies before the reset.
absl::Status DatabaseKeeper::StartReplay(stored::DatabasePosition from,
                                         const std::optional<stored::DatabaseProgress>& unreset) {
  stored::DatabaseProgress progress = unreset.value_or(progress_.value());
  stored::DatabasePosition to = journal_;
  if (unreset) {
    progress.set_origin_offset(unreset->before_reset().origin_offset());
    *to.mutable_input() = unreset->before_reset().input();
  }
  if (from.records() <= progress.origin_records()) {
    if (from.records() < progress.origin_records())
      PISTE_RETURN_IF_ERROR(MissingInput(world_, input_.feed.PlaceOf(progress.origin_offset())));
    from = journal_;
    from.set_records(progress.origin_records());
    from.mutable_input()->set_next_offset(progress.origin_offset());
    from.mutable_input()->clear_last_record();
  }
  world_.report(Severity::kInfo, fmt::format("{}: replaying {} records that the database lacks",
                                             id_.ToString(), journal_.records() - from.records()));
  PISTE_ASSIGN_OR_RETURN(
      const uint64_t first_redriven,
      RedrivenRecords(parts_.passed).FirstAfter(from.records(), progress_.value()));
  replay_.emplace(world_, stream_, id_.number,
                  DatabaseReplay::Span{std::move(from), std::move(to), first_redriven,
                                       progress_.value().redriven_to()},
                  input_, parts_.passed, failures_);
  return absl::OkStatus();
}

absl::Status DatabaseKeeper::Advance(Time now, SliceOver slice_over) {
  if (stage_ == Stage::kReplaying) PISTE_RETURN_IF_ERROR(AdvanceReplay(now, slice_over));
  if (stage_ != Stage::kFlushing || slice_over()) return absl::OkStatus();
  PISTE_RETURN_IF_ERROR(Flush(journal_));
  BecomeLevel();
  rested_at_ = now + world_.plan.policy.interval;
  return absl::OkStatus();
}

// A long replay is flushed as it goes, or the instance would hold all its changes.
absl::Status DatabaseKeeper::AdvanceReplay(Time now, SliceOver slice_over) {
  if (now >= flush_at_ && !slice_over()) {
    flush_at_ = Time::max();
    PISTE_RETURN_IF_ERROR(Flush(replay_->reached()));
  }
  const uint64_t before = replay_->reached().records();
  const absl::StatusOr<bool> complete = replay_->Advance(slice_over);
  if (!complete.ok()) return Within(kCannotCatchUp, complete.status());
  if (*complete) {
    replay_.reset();
    stage_ = Stage::kFlushing;
  } else if (replay_->reached().records() > before) {
    flush_at_ = std::min(flush_at_, now + world_.plan.policy.interval);
  }
  return absl::OkStatus();
}

// A skip was consent to what had been lost by then. An empty database would meet its place again.
void DatabaseKeeper::BecomeLevel() {
  stage_ = Stage::kLevel;
  Write tombstones{world_.plan.claims};
  const Place reached = input_.feed.PlaceOf(journal_.input().next_offset());
  for (const Place& spent : world_.crew.skips().ForgetLossesBefore(reached))
    tombstones.records.Push({.key = SkipKey(spent)});
  if (!tombstones.records.empty()) world_.log.Append(std::move(tombstones));
}

absl::Status DatabaseKeeper::Cut(uint64_t uncut_records) {
  PISTE_RETURN_IF_ERROR(progress_.Save(uncut_records));
  *journal_.mutable_input() = input_.feed.position();
  journal_.set_records(progress_.value().records());
  stage_ = Stage::kCommitting;
  return absl::OkStatus();
}

Time DatabaseKeeper::advance_by() const { return replay_ ? flush_at_ : Time::max(); }

absl::Status DatabaseKeeper::Flush(const stored::DatabasePosition& position) {
  const Checkpoint checkpoint(partition_,
                              {{position.input().topic(), position.input().next_offset()}},
                              position.SerializeAsString());
  return Within("Flush failed", Guarded([&] { return parts_.guest.Flush(checkpoint); }));
}

}  // namespace piste::engine
