#pragma once

#include <absl/status/status.h>

#include <string>
#include <vector>

#include "engine/plan.h"
#include "engine/takeover/claims.h"

namespace piste::engine {

// Such as: the table "totals" of "balances".
std::string Describe(const stored::Retirement& retired);
// As `piste drop` and `piste rename` take it.
std::string FlagsFor(const stored::Retirement& retired);

// Refuses a build that would start afresh by accident: one that still has a processor, a table or
// an input that was renamed or dropped, or one that is to start `partitions` of a new processor
// while a recorded one is no longer wired.
absl::Status RefuseWiring(const Plan& plan, const Claims& claims,
                          const std::vector<PartitionId>& partitions);

}  // namespace piste::engine
