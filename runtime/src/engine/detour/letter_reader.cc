#include "engine/detour/letter_reader.h"

#include <algorithm>
#include <utility>

#include "engine/topic_names.h"
#include "errors.h"

namespace piste::engine {
namespace {

constexpr uint64_t kMostWarnings = 10;

}  // namespace

LetterReader::LetterReader(const World& world, const Stream& stream, int32_t partition,
                           stored::Redrive range)
    : world_(world),
      owner_{stream.wiring.name, partition},
      partition_{DeadLettersName(stream.group), partition},
      range_(std::move(range)) {
  range_.mutable_letters()->set_topic(partition_.topic);
  // A processor has one inbox for a partition.
  if (!done() && stream.wiring.InputOf(partition_.topic) != nullptr) GiveUp("is one of its inputs");
}

absl::Status LetterReader::Advance() {
  if (done()) return absl::OkStatus();
  if (extent_.ready()) PISTE_RETURN_IF_ERROR(Open(extent_.Take()));
  if (feed_) {
    absl::Status advanced = feed_->Advance();
    if (!absl::IsDataLoss(advanced) && !absl::IsNotFound(advanced)) return advanced;
    range_ = range();
    letter_.reset();
    feed_.reset();
    feed_failed_ = true;
  }
  if (!done() && !extent_.asked()) extent_ = world_.log.Measure(partition_);
  return absl::OkStatus();
}

absl::Status LetterReader::Open(const absl::StatusOr<Extent>& extent) {
  if (IsTransient(extent.status())) return absl::OkStatus();
  if (!extent.ok() && !absl::IsNotFound(extent.status())) return extent.status();
  const int64_t trimmed = extent.ok() ? extent->begin - next_offset() : 0;
  if (!extent.ok() || extent->end < range_.end_offset() || (feed_failed_ && trimmed <= 0)) {
    GiveUp("has been deleted or made again");
    return absl::OkStatus();
  }
  if (trimmed > 0) {
    Warn(fmt::format("retention has removed offsets {} to {} of {}. Going on without those letters",
                     next_offset(), extent->begin - 1, partition_.topic));
    range_.mutable_letters()->set_next_offset(extent->begin);
  }
  feed_failed_ = false;
  feed_.emplace(world_, owner_, range_.letters(), Headers::kRead);
  feed_->NeverEnd();
  feed_->HoldAt(range_.end_offset());
  return absl::OkStatus();
}

const Letter* LetterReader::Peek() {
  while (!letter_ && feed_ && !feed_->Peek({&stored_, 1}).empty()) {
    letter_ = OpenLetter(stored_);
    if (!letter_) PassOver("is no dead letter that this version of piste can read");
  }
  return letter_ ? &*letter_ : nullptr;
}

void LetterReader::Pop() {
  letter_.reset();
  feed_->Consume({&stored_, 1});
}

void LetterReader::PassOver(std::string_view reason) {
  if (++passed_over_ <= kMostWarnings) {
    Warn(fmt::format("offset {} of {} {}. Passing over it{}", stored_.offset, partition_.topic,
                     reason, passed_over_ == kMostWarnings ? ", and any further such" : ""));
  }
  Pop();
}

stored::Redrive LetterReader::range() const {
  stored::Redrive range = range_;
  if (feed_) *range.mutable_letters() = feed_->position();
  return range;
}

void LetterReader::GiveUp(std::string_view reason) {
  Warn(fmt::format("the topic {} {}. Going on without its letters", partition_.topic, reason));
  range_.Clear();
}

void LetterReader::Warn(const std::string& message) const {
  world_.report(Severity::kWarning, fmt::format("{}: {}", owner_.ToString(), message));
}

}  // namespace piste::engine
