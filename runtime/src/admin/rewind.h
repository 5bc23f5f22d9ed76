// The first half of `APP replay`: clearing the state, and leaving in each position record the mark
// up to which the workers then replay.
#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <memory>
#include <optional>

#include "admin/loan.h"
#include "admin/target.h"

namespace piste::admin {

struct ReplayTerms {
  std::optional<Target> to;
  bool publish = false;
  bool allow_gaps = false;
  // It is heeded until the state is about to be cleared.
  std::function<bool()> told_to_stop = [] { return false; };
};

// Makes it the plan of a replay: it ends by itself, and runs only processors that have something to
// gain. A DatabaseProcessor is refused.
absl::Status ChooseForReplay(const ReplayTerms& terms, engine::Plan& plan);

// Refuses, before it changes anything, unless all of the input is still there. It tells the plan
// where to end. The partitions are then free for its workers, while all other owners stand aside
// until the loan is destroyed.
absl::StatusOr<std::unique_ptr<Loan>> Rewind(Connection& app, const ReplayTerms& terms,
                                             engine::Plan& plan, const engine::Report& report);

}  // namespace piste::admin
