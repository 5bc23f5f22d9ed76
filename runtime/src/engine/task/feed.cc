#include "engine/task/feed.h"

#include <algorithm>
#include <array>
#include <utility>

#include "engine/sharing/crew.h"
#include "engine/takeover/claims.h"
#include "errors.h"

namespace piste::engine {
namespace {

// Markers and open transactions keep a busy partition's end a little out of reach.
constexpr int64_t kCaughtUpWithin = 1000;
// A thousand large records are a backlog, though.
constexpr int64_t kCaughtUpWithinBytes = 1 << 20;
constexpr int64_t kAlwaysCaughtUpWithin = 16;
constexpr int kRetriesBeforeWarning = 3;
constexpr size_t kFingerprintedBytes = 64;

void PlaceAfter(const Record& record, stored::InputPosition& position) {
  position.set_next_offset(record.offset + 1);
  position.mutable_last_record()->set_offset(record.offset);
  position.mutable_last_record()->set_hash(Fingerprint(record));
}

}  // namespace

// FNV-1a over the record's timestamp, sizes and first bytes.
uint64_t Fingerprint(const Record& record) {
  uint64_t hash = 0xcbf29ce484222325;
  const auto mix = [&](uint64_t unit) { hash = (hash ^ unit) * 0x100000001b3; };
  mix(static_cast<uint64_t>(record.timestamp_ms));
  for (const std::string_view part : {record.key, record.value}) {
    mix(part.size());
    for (const char byte : part.substr(0, kFingerprintedBytes)) mix(static_cast<uint8_t>(byte));
  }
  return hash;
}

Feed::Feed(const World& world, const PartitionId& owner, stored::InputPosition position,
           Headers headers)
    : world_(world),
      processor_(owner.processor),
      partition_{position.topic(), owner.number},
      position_(std::move(position)),
      headers_(headers),
      witness_(world, processor_, partition_),
      extent_(world.log.Measure(partition_)) {}

absl::Status Feed::Advance() {
  if (withdrawal_.asked()) return AwaitWithdrawal();
  if (extent_.ready()) PISTE_RETURN_IF_ERROR(TakeExtent());
  if (inbox_ != nullptr && !verified_) PISTE_RETURN_IF_ERROR(VerifyLastRecord());
  if (inbox_ != nullptr && verified_) witness_.Examine(inbox_->records);
  PISTE_RETURN_IF_ERROR(witness_.verdict());
  if (!held() && !lending() && ReachesHold()) position_.set_next_offset(hold_at_);
  if (inbox_ == nullptr || !inbox_->records.empty()) return absl::OkStatus();

  if (verified_ && !lending())
    position_.set_next_offset(std::max(position_.next_offset(), inbox_->next_offset));
  if (absl::IsAborted(inbox_->error)) {
    retries_ = 0;
    Read(taken().has_last_record());
    return absl::OkStatus();
  }
  // What follows may move the position.
  if (lending()) return absl::OkStatus();
  if (!IsTransient(inbox_->error)) return inbox_->error;
  // Opening it again finds out whether records are gone.
  Retry(inbox_->error);
  inbox_.reset();
  return absl::OkStatus();
}

absl::Status Feed::TakeExtent() {
  const absl::StatusOr<Extent> extent = extent_.Take();
  if (!extent.ok()) {
    if (!IsTransient(extent.status())) return extent.status();
    Retry(extent.status());
    return absl::OkStatus();
  }
  if (doubts_end_ && !verified_ && position_.next_offset() > extent->end) inbox_.reset();
  if (inbox_ == nullptr) PISTE_RETURN_IF_ERROR(Open(*extent));
  if (std::exchange(needs_goal_, false) && world_.plan.policy.until_end) goal_ = extent->end;
  return absl::OkStatus();
}

void Feed::Retry(const absl::Status& cause) {
  if (std::exchange(retried_at_, position_.next_offset()) != position_.next_offset()) retries_ = 0;
  if (++retries_ == kRetriesBeforeWarning) {
    world_.report(Severity::kWarning,
                  fmt::format("{}/{}: waiting for topic {}: {}", processor_, partition_.partition,
                              partition_.topic, Cause(cause)));
  }
  extent_ = world_.log.Measure(partition_);
}

std::span<const Record> Feed::Peek(std::span<Record> room) const {
  if (inbox_ == nullptr || !verified_ || taken().next_offset() >= goal_) return {};
  const std::span<const Record> records = inbox_->records.Peek(room);
  if (records.empty() || records.back().offset < hold_at_) [[likely]]
    return records;
  return {records.begin(), std::ranges::lower_bound(records, hold_at_, {}, &Record::offset)};
}

// Whether no record is left to take before the hold.
bool Feed::ReachesHold() const {
  if (hold_at_ == INT64_MAX || inbox_ == nullptr || !verified_) return false;
  std::array<Record, 1> room;
  const std::span<const Record> next = inbox_->records.Peek(room);
  return (next.empty() ? inbox_->next_offset : next[0].offset) >= hold_at_;
}

void Feed::Consume(std::span<const Record> records) {
  if (records.empty()) return;
  MovePast(records.back());
  inbox_->records.Pop(records);
}

void Feed::Lend(const Record& record) {
  PlaceAfter(record, lent_);
  inbox_->records.Pop({&record, 1});
}

void Feed::Return(const Record& record) {
  MovePast(record);
  if (position_.next_offset() == lent_.next_offset()) lent_.Clear();
}

void Feed::MovePast(const Record& record) {
  last_bytes_ = std::ssize(record.key) + std::ssize(record.value);
  PlaceAfter(record, position_);
}

void Feed::MoveGoal() {
  needs_goal_ = true;
  extent_ = world_.log.Measure(partition_);
}

bool Feed::at_end() const {
  return reached_goal() || ReachesHold() ||
         (inbox_ != nullptr && inbox_->records.empty() && inbox_->unread == 0);
}

bool Feed::caught_up() const {
  const int64_t within =
      std::clamp(kCaughtUpWithinBytes / (last_bytes_ + 1), kAlwaysCaughtUpWithin, kCaughtUpWithin);
  return reached_goal() ||
         (inbox_ != nullptr && inbox_->records.empty() && inbox_->unread <= within);
}

bool Feed::reached_goal() const {
  return verified_ && !extent_.asked() && position_.next_offset() >= goal_;
}

absl::Status Feed::Open(const Extent& extent) {
  const bool begins = !placed() && position_.first_offset() == 0;
  if (position_.next_offset() > extent.end) {
    PISTE_RETURN_IF_ERROR(Recreated());
    if (withdrawal_.asked()) return absl::OkStatus();
  } else if (placed() && position_.next_offset() < extent.begin) {
    PISTE_RETURN_IF_ERROR(StopOrSkip(fmt::format(
        "{} records (offsets {} to {}) were deleted before they were processed",
        extent.begin - position_.next_offset(), position_.next_offset(), extent.begin - 1)));
  }
  if (!placed()) {
    position_.set_next_offset(position_.next_offset() == kLatest ? extent.end : extent.begin);
  }
  if (begins) position_.set_first_offset(position_.next_offset());
  Read(position_.has_last_record() && position_.last_record().offset() >= extent.begin);
  return absl::OkStatus();
}

void Feed::Read(bool verify) {
  inbox_.reset();
  verified_ = !verify;
  doubts_end_ = false;
  inbox_ = world_.log.ReadInput(processor_, partition_,
                                verify ? taken().last_record().offset() : taken().next_offset(),
                                headers_);
}

// The last record that was taken is read again. Compaction may have removed it, but nothing else
// can stand between it and the position.
absl::Status Feed::VerifyLastRecord() {
  std::array<Record, 1> room;
  while (!inbox_->records.empty()) {
    const std::span<const Record> first = inbox_->records.Peek(room);
    if (first[0].offset >= taken().next_offset()) break;
    if (first[0].offset != taken().last_record().offset() ||
        Fingerprint(first[0]) != taken().last_record().hash()) {
      if (lending()) return absl::OkStatus();  // It is found again once all are returned.
      inbox_.reset();
      extent_ = world_.log.Measure(partition_);
      return Recreated();
    }
    inbox_->records.Pop(first);
  }
  verified_ = inbox_->next_offset >= taken().next_offset();
  // A new topic that ends just where the record was gives neither a record nor an error.
  if (!verified_ && !lending() && inbox_->unread == 0 && !std::exchange(doubts_end_, true))
    extent_ = world_.log.Measure(partition_);
  return absl::OkStatus();
}

absl::Status Feed::Recreated() {
  const Place place = PlaceOf(position_.next_offset());
  Write tombstones{world_.plan.claims};
  for (const Place& skip : world_.crew.skips().OutdatedBy(place))
    tombstones.records.Push({.key = SkipKey(skip)});
  if (!tombstones.records.empty()) {
    // The position stays meanwhile, so that no later owner has the new topic and the old skips.
    withdrawal_ = world_.log.Append(std::move(tombstones));
    verified_ = false;
    return absl::OkStatus();
  }
  PISTE_RETURN_IF_ERROR(StopOrSkip(fmt::format(
      "it no longer holds what was processed before offset {}, so the topic was deleted and made "
      "again, or truncated",
      position_.next_offset())));
  position_.set_first_offset(kInEarlierTopic);
  world_.crew.skips().ForgetOutdatedBy(place);
  return absl::OkStatus();
}

// Then the input is opened again, and found to be new once more.
absl::Status Feed::AwaitWithdrawal() {
  if (!withdrawal_.ready()) return absl::OkStatus();
  const absl::Status withdrawn = withdrawal_.Take().status();
  if (withdrawn.ok()) world_.crew.skips().ForgetOutdatedBy(PlaceOf(position_.next_offset()));
  extent_ = world_.log.Measure(partition_);
  return IsTransient(withdrawn) ? absl::OkStatus() : withdrawn;
}

absl::Status Feed::StopOrSkip(const std::string& loss) {
  const Place place = PlaceOf(name_of_losses_.value_or(position_.next_offset()));
  const std::string what =
      fmt::format("topic {} partition {}: {}", partition_.topic, partition_.partition, loss);
  if (!world_.crew.skips().AllowsLoss(place)) {
    return absl::DataLossError(fmt::format("{}. Go on from its earliest record with {}", what,
                                           world_.crew.skips().OfferLoss(place)));
  }
  world_.report(Severity::kWarning, what + ". Going on from its earliest record, as `skip` allows");
  position_.set_next_offset(kEarliest);
  position_.clear_last_record();
  needs_goal_ = true;
  return absl::OkStatus();
}

}  // namespace piste::engine
