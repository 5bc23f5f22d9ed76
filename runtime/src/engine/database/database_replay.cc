#include "engine/database/database_replay.h"

#include <algorithm>
#include <array>
#include <utility>

#include "engine/sharing/crew.h"
#include "engine/task/untimed_call.h"
#include "errors.h"
#include "state/row_arena.h"

namespace piste::engine {

DatabaseReplay::DatabaseReplay(const World& world, const Stream& stream, int32_t partition,
                               Span span, const Inputs::Input& input, Table<std::string>& passed,
                               Failures& failures)
    : world_(world),
      span_(std::move(span)),
      input_(input),
      passed_(passed),
      redriven_(passed),
      failures_(failures),
      feed_(world, {stream.wiring.name, partition}, span_.from.input(),
            stream.HeadersOf(span_.from.input().topic())),
      call_(world, stream, partition),
      extent_(world.log.Measure(feed_.partition())),
      reached_(span_.from),
      next_redriven_(span_.redriven_from) {
  call_.MuteForGood();
  if (!reached_.has_catching_up_from())
    reached_.set_catching_up_from(reached_.input().next_offset());
  feed_.NameLossesBy(reached_.catching_up_from());
}

absl::StatusOr<bool> DatabaseReplay::Advance(SliceOver slice_over) {
  PISTE_RETURN_IF_ERROR(MeasureInput());
  while (true) {
    PISTE_RETURN_IF_ERROR(feed_.Advance());
    absl::StatusOr<bool> inputs_turn = ReplayRedriven(slice_over);
    if (!inputs_turn.value_or(false)) return inputs_turn;
    if (!Exhausted()) {
      std::array<Record, state::kBatchSize> room;
      const std::span<const Record> batch = feed_.Peek(std::span(room).first(
          std::min<uint64_t>(room.size(), redriven_after_ - reached_.records())));
      if (batch.empty() || extent_.asked() || slice_over()) return false;
      const int64_t until = std::min(span_.to.input().next_offset(), redriven_at_);
      const auto end = std::ranges::lower_bound(batch, until, {}, &Record::offset);
      if (end != batch.begin()) {
        PISTE_RETURN_IF_ERROR(ReplayBatch({batch.begin(), end}, slice_over));
        continue;
      }
    }
    if (redriven_after_ == UINT64_MAX) break;
    // The input has lost some of what came before the next redriven record.
    PISTE_RETURN_IF_ERROR(MissingInput(world_, beginning()));
    reached_.set_records(redriven_after_);
  }
  PISTE_RETURN_IF_ERROR(CheckWhole());
  return true;
}

// Or the end of the replay could be awaited for ever.
absl::Status DatabaseReplay::MeasureInput() {
  if (!extent_.ready()) return absl::OkStatus();
  const absl::StatusOr<Extent> extent = extent_.Take();
  if (IsTransient(extent.status())) {
    extent_ = world_.log.Measure(feed_.partition());
    return absl::OkStatus();
  }
  input_too_short_ = extent.ok() && extent->end < span_.to.input().next_offset();
  return extent.status();
}

// Replays the redriven records whose turn it is, and gives whether it is the input's again.
absl::StatusOr<bool> DatabaseReplay::ReplayRedriven(SliceOver slice_over) {
  while (redriven_after_ <= reached_.records()) {
    if (next_redriven_ == span_.redriven_to) {
      redriven_after_ = UINT64_MAX;
      redriven_at_ = INT64_MAX;
      break;
    }
    PISTE_ASSIGN_OR_RETURN(const stored::RedrivenRecord next, redriven_.Read(next_redriven_));
    redriven_after_ = next.records();
    redriven_at_ = next.next_offset();
    if (redriven_after_ > reached_.records()) break;
    if (slice_over()) return false;
    std::string headers;
    if (next.has_offset()) PISTE_RETURN_IF_ERROR(Replay(RecordOf(next, headers)));
    ++next_redriven_;
    Count(1);
  }
  return true;
}

absl::Status DatabaseReplay::ReplayBatch(std::span<const Record> batch, SliceOver slice_over) {
  size_t done = 0;
  for (const Record& record : batch) {
    const absl::StatusOr<bool> passed = passed_.Contains(record.offset);
    PISTE_RETURN_IF_ERROR(passed.value_or(true) ? passed.status() : Replay(record));
    ++done;
    if (slice_over()) break;
  }
  feed_.Consume(batch.first(done));
  *reached_.mutable_input() = feed_.position();
  Count(done);
  return absl::OkStatus();
}

void DatabaseReplay::Count(size_t records) {
  reached_.set_records(reached_.records() + records);
  // They were counted when they were committed.
  world_.counters.records += records;
  world_.counters.undone_records += records;
}

absl::Status DatabaseReplay::Replay(const Record& record) {
  if (failures_.unreplayable.contains(record.offset)) return absl::OkStatus();
  absl::Status status = CallUntimed(call_, input_, *input_.handler, record);
  if (status.ok()) return status;

  // Its outputs are committed, so it is too late for on_error.
  const Place place = feed_.PlaceOf(record.offset);
  if (world_.crew.skips().Allows(place)) {
    failures_.unreplayable.insert(record.offset);
    return absl::UnavailableError(fmt::format("{}: {}. Passing over the record, as `skip` allows",
                                              place.Describe(), Cause(status)));
  }
  return IsWorthRetrying(status) ? Within(place.Describe(), status)
                                 : failures_.Stop(place, record.key, status);
}

bool DatabaseReplay::Exhausted() const {
  const int64_t next = feed_.position().next_offset();
  // It goes back if `skip` has let it into a new topic of the same name.
  return input_too_short_ || reached_.records() >= span_.to.records() ||
         next >= span_.to.input().next_offset() || next < reached_.input().next_offset();
}

absl::Status DatabaseReplay::CheckWhole() const {
  const stored::Fingerprint& last = reached_.input().last_record();
  const stored::Fingerprint& expected = span_.to.input().last_record();
  const bool same_end = !span_.to.input().has_last_record() ||
                        (last.offset() == expected.offset() && last.hash() == expected.hash());
  if (reached_.records() == span_.to.records() && same_end) return absl::OkStatus();
  return MissingInput(world_, beginning());
}

absl::Status MissingInput(const World& world, const Place& database_place) {
  const std::string loss = fmt::format(
      "topic {} partition {} no longer holds the records that the database lacks, as it was "
      "compacted or made again",
      database_place.partition.topic, database_place.partition.partition);
  if (!world.crew.skips().AllowsLoss(database_place)) {
    return absl::DataLossError(
        fmt::format("{}. Restore a later backup, or go on without them with {}", loss,
                    world.crew.skips().OfferLoss(database_place)));
  }
  world.report(Severity::kWarning, loss + ". Going on without them, as `skip` allows");
  return absl::OkStatus();
}

}  // namespace piste::engine
