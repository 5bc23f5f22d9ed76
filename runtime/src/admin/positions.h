// Editing position records.
#pragma once

#include <absl/status/statusor.h>

#include <map>
#include <string>
#include <vector>

#include "admin/loan.h"

namespace piste::admin {

// As they are now, with the owners still at work.
absl::StatusOr<Positions> ReadPositions(Connection& app,
                                        const std::vector<PartitionId>& partitions);
// Refuses those that another command than this one, or with an empty one any command, has left half
// done.
absl::Status CheckFinishedBut(const Positions& positions, const std::string& command);

// The inputs of the positions' processor, with their partition counts, which are 0 for deleted
// topics. Before its first checkpoint they are known only from its group and its stops.
absl::StatusOr<std::map<std::string, int32_t>> FindInputs(Connection& app,
                                                          const Positions& positions);

// The partition is to go on from there. It becomes a checkpoint, if it was none.
void MoveInput(Connection& app, const std::string& topic, int64_t next_offset, int32_t partitions,
               stored::Position& position);
// Describes a partition without state, whose input begins where it stands. The rows are not erased.
void ForgetState(Connection& app, stored::Position& position);

bool IsOfDatabase(const stored::Position& position);

// Whether the partition still has the last record that the position has passed, as far as
// retention and compaction let one tell.
absl::StatusOr<bool> IsSameTopic(Connection& app, const TopicPartition& partition,
                                 const stored::InputPosition& position);

}  // namespace piste::admin
