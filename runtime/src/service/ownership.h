// The one place that names the ownership back ends.
#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "engine/plan.h"
#include "service/settings/settings.h"

namespace piste::kafka {
class Site;
}

namespace piste::service {

struct OwnershipTerms {
  std::string app;
  // May be null unless NeedsKafka.
  kafka::Site* site = nullptr;
  engine::Catalog* catalog = nullptr;
  engine::Report report;
  // Called, on another thread, when the fleet, the lease or failure() have changed.
  std::function<void()> wake;
  // With one, a death on this host frees the seats at once: see host/will.h.
  std::filesystem::path sessions_folder;
};

// If not, it can be opened while Kafka is being reached.
bool NeedsKafka(OwnershipKind kind);

// Whether an app knows where to turn.
absl::Status CheckServersAreNamed(const Settings& settings);

// The one that the app's processes use, for a command that may not have been told.
absl::StatusOr<OwnershipKind> FindOwnership(const Settings& settings, const std::string& app,
                                            engine::Catalog& catalog);

absl::StatusOr<std::unique_ptr<engine::RemoteOwnership>> OpenOwnership(OwnershipKind kind,
                                                                       const Settings& settings,
                                                                       const OwnershipTerms& terms);

}  // namespace piste::service
