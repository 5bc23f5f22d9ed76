#pragma once

#include <absl/status/status.h>

#include <string>

#include "engine/claims.h"
#include "engine/plan.h"

namespace piste::engine {

// Such as: the table "totals" of "balances".
std::string Describe(const stored::Retirement& retired);
// As `piste drop` and `piste rename` take it.
std::string FlagsFor(const stored::Retirement& retired);

// Refuses a build that still has a processor, a table or an input that was renamed or dropped. It
// would start that afresh.
absl::Status RefuseRetired(const Plan& plan, const Claims& claims);

}  // namespace piste::engine
