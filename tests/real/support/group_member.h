#pragma once

#include <chrono>
#include <memory>
#include <string>

#include "group/group_ownership.h"
#include "kafka/admin.h"
#include "support/await.h"

namespace piste::real {

inline absl::StatusOr<std::unique_ptr<group::GroupOwnership>> OpenGroupMember(
    const std::string& brokers, const std::string& app, std::chrono::milliseconds session_timeout) {
  const auto ignore = [](engine::Severity, const std::string&) {};
  kafka::Site site({.brokers = brokers}, ignore);
  const auto admin = Must(kafka::Admin::Open(site));
  return group::GroupOwnership::Open(site, *admin, app, session_timeout, ignore, [] {});
}

}  // namespace piste::real
