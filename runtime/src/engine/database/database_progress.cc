#include "engine/database/database_progress.h"

#include <utility>

#include "errors.h"

namespace piste::engine {

DatabaseProgress::DatabaseProgress(Log& log, TopicPartition input, internal::DatabaseParts& parts)
    : log_(log),
      input_(std::move(input)),
      saved_(parts.progress),
      passed_(parts.passed),
      redriven_(parts.passed) {}

absl::Status DatabaseProgress::Load(bool placed) {
  if (!value_.ParseFromString(saved_.Get()))
    return absl::DataLossError("the journal's record of the database's progress is damaged");
  has_origin_ = placed && value_.has_origin_offset();
  if (!passed_.empty()) extent_ = log_.Measure(input_);
  return absl::OkStatus();
}

void DatabaseProgress::NotePosition(int64_t next_offset, uint64_t uncut_records) {
  // It goes back if `skip` has let it into a new topic of the same name.
  if (next_offset < std::exchange(next_offset_, next_offset)) has_origin_ = false;
  if (has_origin_ || next_offset < 0) return;
  has_origin_ = origin_moved_ = true;
  value_.set_origin_offset(next_offset);
  value_.set_origin_records(value_.records() + uncut_records);
  value_.set_retained_from(next_offset);
  value_.clear_before_reset();
  newly_passed_.clear();
  extent_ = {};
  measure_from_ = 0;
}

absl::Status DatabaseProgress::Save(uint64_t uncut_records) {
  // Only the cache can throw.
  return Guarded([&] {
    if (std::exchange(origin_moved_, false)) passed_.Clear();
    passed_.Add(std::exchange(newly_passed_, {}));
    ForgetRemovedInput();
    PISTE_RETURN_IF_ERROR(redriven_.Forget(value_));
    value_.set_records(value_.records() + uncut_records);
    *saved_.Mutable() = value_.SerializeAsString();
    return absl::OkStatus();
  });
}

void DatabaseProgress::ForgetRemovedInput() {
  if (extent_.ready()) {
    const absl::StatusOr<Extent> extent = extent_.Take();
    if (extent.ok() && extent->begin > value_.retained_from()) {
      passed_.Forget(value_.retained_from(), extent->begin);
      value_.set_retained_from(extent->begin);
    }
  }
  if (passed_.empty() || extent_.asked() || next_offset_ < measure_from_) return;
  extent_ = log_.Measure(input_);
  measure_from_ = next_offset_ + state::PassedRecords::kBlockSize;
}

}  // namespace piste::engine
