#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "engine/ports/ownership.h"

namespace piste::group {

// Who is in the consumer group, by one answer of its coordinator.
struct Roll {
  engine::Time asked = engine::Time::min();
  std::set<std::string> processes;
  // 0 while we are not in the group. Otherwise it differs for each unbroken stay.
  uint64_t stay = 0;
  // The coordinator keeps us for a session timeout from then.
  engine::Time heard = engine::Time::min();
};

}  // namespace piste::group
