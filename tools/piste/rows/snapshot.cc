#include "rows/snapshot.h"

#include "admin/journal.h"
#include "engine/takeover/journal_marks.h"
#include "errors.h"

namespace piste::command {

using state::JournalKey;

absl::StatusOr<Snapshot> Snapshot::Read(admin::Connection& app,
                                        const engine::PartitionId& partition, Wanted wanted) {
  Snapshot snapshot;
  std::string position;
  PISTE_RETURN_IF_ERROR(admin::ReadJournal(app, partition, [&](const engine::Record& record) {
    const std::optional<JournalKey> key = state::DecodeKey(record.key);
    if (!key) return absl::DataLossError("its journal has a record that piste did not write");
    if (key->kind == JournalKey::kPosition) position = record.value;
    if (key->state.empty() || !wanted(key->state, key->row)) return absl::OkStatus();
    Place place{std::string(key->state), std::string(key->row),
                key->kind == JournalKey::kPiece ? key->piece : kWhole};
    if (engine::IsNull(record.value)) {
      snapshot.records_.erase(place);
    } else {
      snapshot.records_.insert_or_assign(std::move(place), record.value);
    }
    return absl::OkStatus();
  }));
  if (!snapshot.position_.ParseFromString(position))
    return absl::DataLossError("its position record is damaged");
  PISTE_RETURN_IF_ERROR(engine::CheckFinished(snapshot.position_));
  PISTE_RETURN_IF_ERROR(state::CheckFormat(snapshot.position_.format()));
  return snapshot;
}

absl::Status Snapshot::ForEach(Visit visit) const {
  for (auto record = records_.begin(); record != records_.end();) {
    const Place& first = record->first;
    std::string bytes;
    for (int64_t piece = first.piece == kWhole ? kWhole : 0;
         record != records_.end() && record->first.key == first.key &&
         record->first.state == first.state;
         ++record, ++piece) {
      if (record->first.piece != piece)
        return absl::DataLossError("a piece of a large row is missing");
      bytes += record->second;
    }
    const stored::State* state = admin::FindState(position_, first.state);
    if (state == nullptr)
      return absl::DataLossError("it has rows of a state that it does not list");
    visit(*state, first.key, bytes);
  }
  return absl::OkStatus();
}

}  // namespace piste::command
