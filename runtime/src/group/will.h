#pragma once

#include <filesystem>
#include <string>

#include "host/will.h"
#include "kafka/options.h"

namespace piste::group {

// A dead process's session is ended by its tombstone, so its credentials are its name in the fleet.
// The group keeps it until the timeout, which holds up only rebalances.
host::Will::Terms WillTerms(const kafka::Options& options, const std::string& topic,
                            const std::filesystem::path& sessions_folder);

}  // namespace piste::group
