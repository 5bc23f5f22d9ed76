// What `rename` and `drop` share.
#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <vector>

#include "admin/change.h"
#include "admin/loan.h"

namespace piste::admin {

stored::Retirement RetirementOf(const Part& part, const std::string& successor = "");
// Null unless the part is retired.
const stored::Retirement* FindRetirement(const Connection& app, const Part& part);
// Checks the table's name, and fills in the processor's.
absl::StatusOr<Part> ChoosePart(const Connection& app, Part part);
// The error for a table or an input that no position has.
absl::Status NoSuchPart(const Part& part, const Positions& positions);

// Those that have the part, or that the command has marked.
absl::StatusOr<Positions> Concerned(Positions positions, const Part& part,
                                    const std::string& command);
// Appends the `records` that retire a part while the marks still keep every build away. Then it
// takes the marks off, and gives the loan back.
absl::Status Conclude(Loan& loan, const std::string& processor, engine::RecordQueue records);

// Of a processor, as its mark gives it.
std::string RenameCommand(const Connection& app, const std::string& from, const std::string& to);

// A step of the plan, on the builds that still have the name.
absl::StatusOr<std::string> DescribeOldBuilds(Connection& app, const std::string& processor);
// Adds tombstones for all that the claims say of a processor, except that it is retired.
void ForgetProcessor(const Connection& app, const std::string& processor,
                     engine::RecordQueue& records);
// Of a retired processor: those that exist. Dead letters that another processor reads are left out.
absl::StatusOr<std::vector<std::string>> TopicsOf(Connection& app, const std::string& processor);
// Deletes those, and its consumer group, once its processes have had time to learn why. It
// refuses if the name has come back meanwhile.
absl::Status DeleteRemains(Connection& app, const std::string& processor);

// For a table or an input of a processor that exists.
absl::StatusOr<Change> PlanTableRename(Connection& app, const Part& part, const std::string& to);
absl::StatusOr<Change> PlanPartDrop(Connection& app, const Part& part, bool reuse);

}  // namespace piste::admin
