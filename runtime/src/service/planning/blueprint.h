#pragma once

#include <absl/status/statusor.h>

#include <set>
#include <string>

#include <piste/internal/wiring.h>

#include "engine/plan.h"
#include "engine/ports/catalog.h"
#include "service/settings/settings.h"

namespace piste::service {

// All that the user has said to an App.
struct Blueprint {
  Settings settings = DefaultSettings();
  internal::Wiring wiring;
  std::set<std::string, std::less<>> app_keys_read;
  // As the code names them, before any setting has renamed them.
  std::set<std::string> event_topics;
  std::string help;
  std::string version;
  std::shared_ptr<engine::Tallies> tallies = std::make_shared<engine::Tallies>();
  std::shared_ptr<registry::Schemas> schemas;  // Made for the first format that may need it.
  // The first mistake, kept for Start.
  absl::Status mistake;
  bool has_sound_settings = true;
};

// Null for Raw(), and after a mistake, which the blueprint then holds.
std::shared_ptr<const internal::Transcoder> TranscoderFor(Blueprint& blueprint,
                                                          std::string_view topic,
                                                          const internal::ValueType& type,
                                                          const Format& format);

// Finds and checks the schemas of the topics that the app does not read, and so writes. Any other
// topic's is left to its first Publish.
absl::Status PrepareToWrite(const engine::Plan& plan);

// The checks that need no server. Gives the plan without its topics and partition counts.
absl::StatusOr<engine::Plan> Draft(const Blueprint& blueprint);

// For a topic that the app uses without App::Register. One that is known keeps its type.
std::shared_ptr<const internal::RegisteredTopic> RegisterIfNew(const std::string& topic,
                                                               std::string_view type,
                                                               engine::Plan& plan);

// Moves the processors that this process is not to run out of the plan's streams.
absl::Status ChooseProcessors(const Settings& settings, engine::Plan& plan);

// The share of the `limit` on a process that it takes if `memory` is not set.
size_t DefaultMemory(size_t limit);

// Divides the setting `memory`, or else a share of the `limit` on the process, among the policy's
// budgets.
absl::Status Apportion(const Settings& settings, size_t limit, engine::Policy& policy);

// Completes the plan from the cluster, and creates the app's own topics.
absl::Status Provision(engine::Catalog& catalog, engine::Plan& plan);

}  // namespace piste::service
