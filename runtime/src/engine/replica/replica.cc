#include "engine/replica/replica.h"

#include <algorithm>
#include <utility>

#include "engine/takeover/journal_marks.h"
#include "engine/task/inputs.h"
#include "errors.h"
#include "state/journal_keys.h"

namespace piste::engine {
namespace {

using state::JournalKey;

// In offsets of the journal. A busy one's end is always a little out of reach.
constexpr int64_t kAtEndWithin = 1000;
constexpr int64_t kWarmWithin = 50'000;
constexpr int64_t kColdBeyond = 2'000'000;
// Scanning the cache is so much quicker than looking a row up in it.
constexpr size_t kFilledRowsPerLoadedRow = 8;
constexpr std::chrono::seconds kShowProgressEvery(3);

absl::Status Replaced() { return absl::DataLossError("it is not the one that was read before"); }

}  // namespace

Replica::Replica(const World& world, const Stream& stream, int32_t number, Instance instance,
                 CacheKeeper::Opening opening)
    : world_(world),
      stream_(stream),
      number_(number),
      instance_(std::move(instance)),
      keeper_(world, {stream.wiring.name, number}, *instance_.state, progress_,
              std::move(opening)) {}

Offsets Replica::restored_offsets() const {
  Offsets offsets;
  for (const stored::InputPosition& input : instance_.position.inputs()) {
    if (stream_.wiring.InputOf(input.topic()) != nullptr)
      offsets[{input.topic(), number_}] = input.next_offset();
  }
  return offsets;
}

absl::Status Replica::Follow(Time now) {
  const std::optional<int64_t> before = next_offset_;
  PISTE_RETURN_IF_ERROR(Read(now, Scan::kEndless).status());
  if (!scan_) return absl::OkStatus();
  const int64_t unread = scan_->unread();
  if (unread > kColdBeyond && unread != INT64_MAX) warm_ = false;
  // A cache may hold rows from beyond its anchor, so it adds up only from its end on. Before
  // the end, a start record may have outlived the position records that came before it.
  const bool comparable =
      at_checkpoint_ && (unread == 0 || (has_position_ && *next_offset_ >= progress_.end_offset));
  if (unread > kWarmWithin || !comparable || (warm_ && next_offset_ == before))
    return absl::OkStatus();
  absl::Status verified = Verify({});
  warm_ = verified.ok();
  // Rows that compaction has taken from this checkpoint are still to come.
  const bool lacks_rows = instance_.state->rows() < instance_.position.rows();
  const bool at_end = unread <= (lacks_rows ? 0 : kAtEndWithin);
  // It is no fault of the copy if another version of the app wrote the journal.
  return absl::IsDataLoss(verified) && at_end ? verified : absl::OkStatus();
}

absl::StatusOr<bool> Replica::Restore(Time now, int64_t epoch, const Provenance& provenance) {
  const auto refuse = [&](const absl::Status& cause) {
    return Within(fmt::format("the journal {} is refused", stream_.journal), cause);
  };
  if (progress_.end_offset > epoch) return refuse(Replaced());
  absl::StatusOr<bool> complete = Read(now, epoch);
  if (!complete.value_or(false)) return complete;
  scan_.reset();
  PISTE_RETURN_IF_ERROR(refuse(Verify(provenance)));
  warm_ = true;
  return true;
}

void Replica::OnCheckpoint(const stored::Anchor& anchor) {
  // Otherwise the last anchor holds, as reading a checkpoint again does no harm.
  if (anchor.offset() >= 0) {
    progress_ = {anchor, anchor.offset() + 1};
    next_offset_ = progress_.end_offset;
    latest_ = anchor;
    has_position_ = true;
    position_parsed_ = false;
  }
  keeper_.OnCommitted();
}

void Replica::Renew(Instance fresh) {
  instance_.state->MoveTo(*fresh.processor);
  instance_.processor = std::move(fresh.processor);
}

bool Replica::caught_up() const { return !scan_ || scan_->unread() <= kWarmWithin; }

double Replica::share_read() const {
  if (!scan_) return warm_ ? 1 : 0;
  const auto read = static_cast<double>(*next_offset_ - first_offset_);
  return scan_->unread() == 0 ? 1 : read / (read + static_cast<double>(scan_->unread()));
}

absl::StatusOr<bool> Replica::Read(Time now, int64_t own_offset) {
  if (!keeper_.Open()) return false;
  if (!next_offset_) {
    // The anchor is read again, or the record that has outdated it. Either shows whose it is.
    latest_ = keeper_.found().anchor();
    next_offset_ = first_offset_ = latest_.offset();
    progress_.end_offset = keeper_.found().end_offset();
    show_progress_at_ = now + kShowProgressEvery;
    if (progress_.end_offset > own_offset) return Replaced();
  }
  if (!scan_)
    scan_.emplace(world_.log, TopicPartition{stream_.journal, number_}, *next_offset_,
                  Headers::kLeftOut);
  if (keeper_.stalled()) return false;

  size_t loaded = 0;
  absl::StatusOr<bool> complete = scan_->Advance(own_offset, [&](std::span<const Record> records) {
    Load(records);
    loaded += records.size();
  });
  next_offset_ = scan_->position();
  progress_.end_offset = std::max(progress_.end_offset, *next_offset_);
  keeper_.NoteWork(loaded);
  if (loaded > 0) keeper_.Fill(kFilledRowsPerLoadedRow * loaded);
  if (const absl::Status failure = instance_.state->cache_failure(); !failure.ok())
    return absl::DataLossError(Cause(failure));
  if (!position_parsed_ && ReadPosition().ok() &&
      instance_.state->CheckUnderstood(instance_.position).ok()) {
    progress_.anchor = latest_;
  }
  if (foreign_) return Replaced();
  if (!warm_) ShowProgress(now);
  return complete;
}

void Replica::Load(std::span<const Record> records) {
  instance_.state->Load(records);
  for (const Record& record : records) {
    const bool position = state::IsKeyOf(record.key, JournalKey::kPosition);
    if (!has_position_ && from_cache() && record.offset == latest_.offset())
      foreign_ |= !position || record.value != latest_.value();
    // A start record ends no checkpoint: compaction may have taken the position record before it.
    if (!state::IsKeyOf(record.key, JournalKey::kStart)) at_checkpoint_ = position;
    if (!position) continue;
    latest_.set_offset(record.offset);
    latest_.set_value(std::string(record.value));
    has_position_ = true;
    position_parsed_ = false;
  }
}

absl::Status Replica::ReadPosition() {
  stored::Position& position = instance_.position;
  position_parsed_ = true;
  if (!position.ParseFromString(latest_.value()) || position.format() == 0)
    return absl::DataLossError("its position record is damaged. Only piste may write to a journal");
  PISTE_RETURN_IF_ERROR(CheckFinished(position));
  PISTE_RETURN_IF_ERROR(state::CheckFormat(position.format()));
  foreign_ |= !latest_.journal_id().empty() && latest_.journal_id() != position.journal_id();
  latest_.set_journal_id(position.journal_id());
  return absl::OkStatus();
}

absl::Status Replica::Verify(const Provenance& provenance) {
  if (has_position_) {
    PISTE_RETURN_IF_ERROR(ReadPosition());
    PISTE_RETURN_IF_ERROR(VerifyWiring());
  } else if (from_cache()) {
    return Replaced();
  }
  if (!provenance.journal_id.empty() && provenance.journal_id != latest_.journal_id()) {
    return ReplacedJournal(world_.plan.app, stream_.wiring.name);
  }
  return instance_.state->FinishLoading(instance_.position);
}

absl::Status Replica::VerifyWiring() const {
  const stored::Position& position = instance_.position;
  if (stream_.stateful && position.partitions() != stream_.partitions) {
    return absl::FailedPreconditionError(fmt::format(
        "its state was built over {} partitions, and the input now has {}, so keys have moved. "
        "Start afresh with `{}`",
        position.partitions(), stream_.partitions,
        StartAfreshCommand(world_.plan.app, stream_.wiring.name)));
  }
  for (const stored::InputPosition& input : position.inputs()) {
    if (stream_.wiring.InputOf(input.topic()) == nullptr &&
        !IsFoundElsewhere(stream_, input.topic())) {
      return NoLongerAnInput(world_.plan.app, stream_.wiring.name, input.topic());
    }
  }
  return absl::OkStatus();
}

void Replica::ShowProgress(Time now) {
  const int64_t unread = scan_->unread();
  if (now < show_progress_at_ || unread == INT64_MAX || unread == 0) return;
  show_progress_at_ = now + kShowProgressEvery;
  world_.report(
      Severity::kInfo,
      fmt::format("{}/{}: restoring, {}% of the journal read, {} rows so far", stream_.wiring.name,
                  number_, static_cast<int>(100 * share_read()), instance_.state->rows()));
}

}  // namespace piste::engine
