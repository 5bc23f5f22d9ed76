#include "engine/scan.h"

#include <algorithm>
#include <array>
#include <utility>

#include "errors.h"
#include "state/row_store.h"

namespace piste::engine {

Scan::Scan(Log& log, TopicPartition partition, int64_t own_offset)
    : log_(log),
      partition_(std::move(partition)),
      own_offset_(own_offset),
      extent_(log.Measure(partition_)) {}

absl::StatusOr<bool> Scan::Advance(absl::FunctionRef<void(std::span<const Record>)> visit) {
  if (extent_.ready()) {
    const absl::StatusOr<Extent> extent = extent_.Take();
    if (!extent.ok()) return extent.status();
    inbox_ = log_.ReadInternal(partition_, extent->begin);
  }
  if (inbox_ == nullptr) return false;

  std::array<Record, state::kBatchSize> room;
  while (!inbox_->records.empty()) {
    const std::span<const Record> batch = inbox_->records.Peek(room);
    const auto beyond = std::ranges::upper_bound(batch, own_offset_, {}, &Record::offset);
    if (beyond != batch.begin()) {
      visit({batch.begin(), beyond});
      if (std::prev(beyond)->offset == own_offset_) return true;
    }
    if (beyond != batch.end()) break;
    inbox_->records.Pop(batch);
  }
  if (inbox_->next_offset > own_offset_) {
    // Only a later owner's record can have compacted ours away.
    return absl::UnavailableError(fmt::format("another owner has written to {}", partition_.topic));
  }
  PISTE_RETURN_IF_ERROR(inbox_->error);
  return false;
}

}  // namespace piste::engine
