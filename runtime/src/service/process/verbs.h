// What App::Main does round the app itself: the verbs, -d, -p and --workers.
#pragma once

#include <absl/status/status.h>

#include <piste/app.h>

#include "service/planning/blueprint.h"

namespace piste::service {

// Gives the process's exit status.
int RunVerb(App& app, Blueprint& blueprint, const Runtime& runtime);

// For App::Start, which runs the app in this process and does no more.
absl::Status RefuseWhatNeedsMain(const Settings& settings);

}  // namespace piste::service
