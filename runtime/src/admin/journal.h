// Reading a journal's committed checkpoints, with none of the app's code.
#pragma once

#include <absl/status/statusor.h>

#include <string>

#include "admin/connection.h"
#include "engine/takeover/journal_marks.h"
#include "piste_journal.pb.h"
#include "state/journal_keys.h"

namespace piste::admin {

// The last one. Its format is 0 if there is none.
absl::StatusOr<stored::Position> ReadPosition(Connection& app, const PartitionId& partition);

// Shows all records in order, from the first to the end of a checkpoint that is no older than the
// call. The same row may come many times, and the last counts.
absl::Status ReadJournal(Connection& app, const PartitionId& partition, Connection::Visit visit);

// Of one state. It reads the journal once for every few million `rows_at_most`.
absl::StatusOr<uint64_t> CountRows(Connection& app, const PartitionId& partition,
                                   const std::string& state, uint64_t rows_at_most);

// Null if the position lists none of that name.
const stored::State* FindState(const stored::Position& position, std::string_view name);
using engine::FindInput;

}  // namespace piste::admin
