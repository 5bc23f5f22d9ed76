#pragma once

#include "host/will.h"
#include "zookeeper/session.h"

namespace piste::zookeeper {

// For a will that covers Session::credentials.
host::Will::Terms WillTerms(const Options& options);

}  // namespace piste::zookeeper
