#pragma once

#include <absl/status/status.h>

#include <piste/testing.h>

#include "testing/sandbox.h"

namespace piste::testing {

// Gives all that `original` has been sent to two new copies of its app, crashes one of them round
// every record, and compares their outputs and state.
absl::Status CheckCrashes(Sandbox& original, const DatabaseAccess& database);

}  // namespace piste::testing
