// Changing more rows than one transaction holds. Until Finish the position records are
// marked as unfinished, so no app runs on them, and only the same command can go on.
#pragma once

#include <absl/status/status.h>

#include <optional>
#include <string>

#include "admin/loan.h"

namespace piste::admin {

// Marks the positions, which are as they are to be in the end, erases all their rows, and finishes.
absl::Status ClearState(Loan& loan, Positions positions, const std::string& command);
// Takes the marks off the processor's partitions, all at once.
absl::Status Finish(Loan& loan, const std::string& processor);

// These can be repeated after an interruption. The partition that they write must be marked.

// Of one state, or of all.
absl::Status EraseRows(Loan& loan, const PartitionId& partition,
                       const std::optional<std::string>& state = std::nullopt);
// All rows, into a journal that has none.
absl::Status CopyRows(Loan& loan, const PartitionId& from, const PartitionId& to);
// One state's rows, under a name that has none.
absl::Status CopyState(Loan& loan, const PartitionId& partition, const std::string& from,
                       const std::string& to);

// What one transaction holds, besides the row that it ends with.
inline constexpr size_t kTransactionBytes = size_t{4} << 20;

}  // namespace piste::admin
