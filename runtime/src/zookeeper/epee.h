#pragma once

#include <absl/status/statusor.h>

#include <string>

#include "engine/ports/log.h"
#include "zookeeper/session.h"

namespace piste::zookeeper {

// The next offset to process, in each partition for which a client of the Go library Epee has a
// node /epee/<client id>/<topic>/<partition>.
absl::StatusOr<engine::Offsets> ReadEpeeOffsets(const Options& options, const std::string& client);

}  // namespace piste::zookeeper
