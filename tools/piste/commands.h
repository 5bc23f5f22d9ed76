// The subcommands. They print their results, and main prints their errors.
#pragma once

#include <absl/status/status.h>

#include <string>

#include "service/settings.h"

namespace piste::command {

struct RegisterOptions {
  std::string folder;
  bool dry_run = false;
  bool check_late = false;
};

absl::Status RegisterSchemas(const service::Settings& settings, const RegisterOptions& options);

}  // namespace piste::command
