// The checks that an App and a Producer share.
#pragma once

#include <absl/status/status.h>

#include <string>
#include <string_view>

#include "service/blueprint.h"

namespace piste::service {

inline constexpr size_t kMaxName = 100;
inline constexpr size_t kMaxTopicName = 249;

// Names become parts of topic names, ZooKeeper paths and journal keys.
absl::Status CheckName(std::string_view kind, std::string_view name, std::string_view marks,
                       size_t limit = kMaxName);

// Of the flags, the name and the topics. It needs no server.
absl::Status CheckDeclarations(const Blueprint& blueprint);

absl::Status CheckExists(const std::string& topic, const engine::Topics& existing);

}  // namespace piste::service
