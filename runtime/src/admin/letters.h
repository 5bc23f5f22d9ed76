// A partition's dead letters: reading and copying them, and asking its owner to process them.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <map>
#include <vector>

#include "admin/loan.h"
#include "engine/task/dead_letter.h"

namespace piste::admin {

// Brings the position's redrive into line with the topic, which may have been trimmed or made
// again. Gives the letters' end.
absl::StatusOr<int64_t> AlignRedrive(Connection& app, const PartitionId& partition,
                                     stored::Position& position);

// For a state that is cleared: no letter so far is ever to be redriven.
absl::Status WriteOffLetters(Connection& app, const PartitionId& partition,
                             stored::Position& position);

// Whether any that has not been redriven `matches`.
absl::StatusOr<bool> HasWaitingLetter(Connection& app, const PartitionId& partition,
                                      stored::Position position,
                                      absl::FunctionRef<bool(const engine::Letter&)> matches);

// For a rename. The position of `to` notes how far it has got, and gets the redrive of `from`.
absl::Status CopyLetters(Loan& loan, const PartitionId& from, const PartitionId& to);

// A partition's letters that have not been redriven.
struct Letters {
  // Those that no redrive has asked for, and the offset after the last.
  int64_t waiting = 0;
  int64_t end = 0;
  // Those that one has, and that the app has yet to process.
  int64_t under_way = 0;
  // How many offsets retention has removed before their turn came.
  int64_t removed = 0;
};
using Survey = std::map<PartitionId, Letters>;

// Changes nothing, and disturbs no owner.
absl::StatusOr<Survey> SurveyLetters(Connection& app, const std::vector<PartitionId>& partitions);
// Has the owners process those that wait. It only raises an end, so doing it twice is harmless.
absl::Status AskForRedrive(Connection& app, const Survey& survey);

}  // namespace piste::admin
