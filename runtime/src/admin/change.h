// The commands that change an app. Planning one changes nothing, and disturbs no owner.
#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "admin/connection.h"
#include "admin/target.h"

namespace piste::admin {

struct Change {
  // In sentences. If there is nothing to apply, they say why.
  std::vector<std::string> steps;
  // It decides anew once it holds the partitions, as their owners have gone on meanwhile. After an
  // interruption, plan and apply it again.
  std::function<absl::Status()> apply;
  std::string outcome;
};

// An empty `processor` stands for the only one, and empty `partitions` for all.

struct SkipRequest {
  std::string processor;
  std::vector<int32_t> partitions;
  std::optional<int64_t> offset;
};
absl::StatusOr<Change> PlanSkip(Connection& app, const SkipRequest& request);

struct ResetRequest {
  enum State { kUnsaid, kClear, kKeep };

  std::string processor;
  std::vector<int32_t> partitions;
  std::string topic;  // Empty for all inputs.
  Target to;
  State state = kUnsaid;
};
absl::StatusOr<Change> PlanReset(Connection& app, ResetRequest request);

// The processor itself, unless one of its tables or inputs is named.
struct Part {
  std::string processor;
  std::string table;
  std::string input;
};
absl::StatusOr<Change> PlanRename(Connection& app, const Part& part, const std::string& to);
// With `reuse`, builds may go on using the name, which then starts afresh.
absl::StatusOr<Change> PlanDrop(Connection& app, const Part& part, bool reuse);

struct ImportRequest {
  std::string processor;
  std::vector<std::string> topics;  // Empty for all that the source has.
  std::string source;               // In words, which also tell it from other sources.
  // Gives the next offset to process in each partition. It fails if the source is still in use.
  std::function<absl::StatusOr<engine::Offsets>()> read;
};
absl::StatusOr<Change> PlanImport(Connection& app, ImportRequest request);

// What `read` is for a consumer group.
absl::StatusOr<engine::Offsets> ReadIdleGroup(Servers& servers, const std::string& group);

}  // namespace piste::admin
