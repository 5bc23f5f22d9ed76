// Whole schemas, with all that they refer to, from a registry. All of an app's topics share one.
#pragma once

#include <absl/status/statusor.h>

#include <chrono>
#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "codec/schemas/registry.h"

namespace piste {
class Lane;
}

namespace piste::registry {

// A schema that may not be registered yet, so that it refers to others by their place in a Bundle.
struct Draft {
  struct Need {
    std::string name;
    size_t index;
  };

  std::string subject;
  SchemaType type;
  std::string text;
  std::vector<Need> needs;
  std::string file;
};

// Each draft comes after those that it needs. Where a bundle stands for one schema, it is the last.
using Bundle = std::vector<Draft>;

struct Resolved {
  SchemaType type;
  std::string text;
  std::vector<std::string> imports;  // Each once, and after those that it refers to.
  SchemaId id;
};

Resolved Resolve(const Bundle& bundle);

// The draft as a registry takes it, given the version of each draft before it.
Schema WithReferences(const Bundle& bundle, const Draft& draft,
                      const std::vector<int32_t>& versions);

absl::Status NoRegistry();

// A nearby registry answers within this, which spares the partition a wait and the log a line.
inline constexpr std::chrono::milliseconds kFirstWait(20);

// Any number of threads may use it at once.
class Schemas {
 public:
  Schemas(std::shared_ptr<Registry> registry, bool auto_register);
  ~Schemas();

  // For reading. The registry is asked on a thread of its own, and until it has answered, the
  // result is Unavailable. NotFound means that it knows no such id.
  absl::StatusOr<Resolved> Poll(const SchemaId& id);

  // For writing; these wait for the registry. What is missing is registered with auto_register.
  absl::StatusOr<Resolved> Latest(const std::string& subject,
                                  const std::optional<Bundle>& fallback);
  absl::StatusOr<Resolved> Identify(const std::string& subject, Bundle bundle);

  bool is_instant() const { return registry_->is_instant(); }
  // Makes the calls that wait for the registry give up, for good.
  void Cancel() { registry_->Cancel(); }

 private:
  using Clock = std::chrono::steady_clock;

  struct Lookup {
    absl::StatusOr<Resolved> answer;
    bool asking = false;
    bool doubted = false;
    // When to ask again. NotFound ages only once it has been given out, or a slow poller would
    // never see it.
    std::optional<Clock::time_point> stale_at;
  };

  void Ask(const SchemaId& id, const std::shared_ptr<Lookup>& lookup);
  absl::StatusOr<Resolved> Look(const SchemaId& id);
  absl::StatusOr<Resolved> Complete(const Schema& schema, const SchemaId& id);
  absl::Status AddImports(const Schema& schema, std::vector<Reference>& seen, Resolved& resolved);

  const std::shared_ptr<Registry> registry_;
  const bool auto_register_;
  std::mutex mutex_;
  std::condition_variable answered_;
  std::map<SchemaId, std::shared_ptr<Lookup>> lookups_;
  std::unique_ptr<Lane> lane_;
};

}  // namespace piste::registry
