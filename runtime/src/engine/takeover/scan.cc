#include "engine/takeover/scan.h"

#include <algorithm>
#include <array>
#include <utility>

#include "errors.h"
#include "state/row_arena.h"

namespace piste::engine {

Scan::Scan(Log& log, TopicPartition partition, int64_t from, Headers headers)
    : log_(log),
      partition_(std::move(partition)),
      position_(from),
      headers_(headers),
      extent_(log.Measure(partition_)) {}

absl::StatusOr<bool> Scan::Advance(int64_t own_offset,
                                   absl::FunctionRef<void(std::span<const Record>)> visit) {
  if (extent_.ready()) PISTE_RETURN_IF_ERROR(Open(extent_.Take()));
  if (inbox_ == nullptr) return false;

  std::array<Record, state::kBatchSize> room;
  while (!inbox_->records.empty()) {
    const std::span<const Record> arrived = inbox_->records.Peek(room);
    const std::span batch(arrived.begin(),
                          std::ranges::upper_bound(arrived, own_offset, {}, &Record::offset));
    if (batch.empty()) break;
    visit(batch);
    position_ = batch.back().offset + 1;
    inbox_->records.Pop(batch);
    if (position_ > own_offset) return true;
  }
  if (inbox_->next_offset > own_offset) {
    // Only a later owner's record can have compacted ours away.
    return absl::UnavailableError(fmt::format("another owner has written to {}", partition_.topic));
  }
  if (IsTransient(inbox_->error) || absl::IsAborted(inbox_->error)) {
    inbox_.reset();
    extent_ = log_.Measure(partition_);
    return false;
  }
  PISTE_RETURN_IF_ERROR(inbox_->error);
  return false;
}

bool Scan::passed(int64_t offset) const {
  return position_ > offset || (inbox_ != nullptr && inbox_->next_offset > offset);
}

int64_t Scan::unread() const {
  return inbox_ != nullptr && inbox_->records.empty() ? inbox_->unread : INT64_MAX;
}

absl::Status Scan::Open(const absl::StatusOr<Extent>& extent) {
  if (IsTransient(extent.status())) {
    extent_ = log_.Measure(partition_);
    return absl::OkStatus();
  }
  if (!extent.ok()) return extent.status();
  if (position_ > extent->end)
    return absl::DataLossError(fmt::format("{} has become shorter", partition_.topic));
  inbox_ = log_.ReadInternal(partition_, std::max(position_, extent->begin), headers_);
  return absl::OkStatus();
}

}  // namespace piste::engine
