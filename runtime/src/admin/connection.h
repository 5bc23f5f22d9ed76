#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "admin/servers.h"
#include "engine/takeover/claims.h"
#include "engine/topic_names.h"
#include "errors.h"

namespace piste::admin {

using engine::PartitionId;
using engine::Record;
using engine::TopicPartition;

// Any app, known by its name alone. The calls block.
class Connection {
 public:
  enum Expect { kExisting, kPerhapsNew };
  // An error ends the read.
  using Visit = absl::FunctionRef<absl::Status(const Record&)>;

  static absl::StatusOr<std::unique_ptr<Connection>> Open(Servers& servers, const std::string& app,
                                                          Expect expect = kExisting);

  const std::string& app() const { return plan_.app; }
  Servers& servers() const { return servers_; }
  // The app's name and its claims, with no processor.
  const engine::Plan& plan() const { return plan_; }
  std::string GroupOf(const std::string& processor) const {
    return engine::GroupName(app(), processor);
  }
  std::string JournalOf(const std::string& processor) const {
    return engine::JournalName(GroupOf(processor));
  }
  std::string DeadLettersOf(const std::string& processor) const {
    return engine::DeadLettersName(GroupOf(processor));
  }

  // These two are as of Open, or the last Refresh.
  const engine::Claims& claims() const { return claims_; }
  // Those that have run and are not retired, with their partition counts.
  const std::map<std::string, int32_t>& processors() const { return processors_; }
  absl::Status Refresh();
  // Checks the name. An empty one stands for the only processor.
  absl::StatusOr<std::string> ChooseProcessor(const std::string& name) const;
  // Of one of processors(): those with these numbers, or else all.
  absl::StatusOr<std::vector<PartitionId>> PartitionsOf(
      const std::string& processor, const std::vector<int32_t>& numbers = {}) const;
  // Of all of them.
  std::vector<PartitionId> AllPartitions() const;

  // 0 if the topic does not exist.
  absl::StatusOr<int32_t> CountPartitions(const std::string& topic);
  absl::StatusOr<engine::Extent> Measure(const TopicPartition& partition);
  // Shows the committed records of any topic, from `span.begin` to before `span.end`, which must
  // not lie beyond the end. `visit` may commit, but not read the same partition.
  absl::Status Read(const TopicPartition& partition, engine::Extent span, Visit visit);

  // Waits for the condition, which may fail. `what` is for the error if nothing comes of it.
  absl::Status Await(std::string_view what, absl::FunctionRef<absl::StatusOr<bool>()> condition);
  template <class Result>
  Result Await(std::string_view what, engine::Reply<Result> reply) {
    PISTE_RETURN_IF_ERROR(Await(what, [&] { return reply.ready(); }));
    return reply.Take();
  }
  // Shows this process to the app's as one that takes no work, and gives the fleet.
  absl::StatusOr<engine::Fleet> Look();
  engine::Member Onlooker() const;

  // Told now and then how far long work has got.
  std::function<void(const std::string& work, int64_t done, int64_t total)> on_progress =
      [](const std::string&, int64_t, int64_t) {};

 private:
  Connection(Servers& servers, const std::string& app);

  absl::Status ListProcessors();

  Servers& servers_;
  engine::Plan plan_;
  std::shared_ptr<engine::Log> log_;
  bool is_new_ = false;  // It had no claims topic when the log was opened.
  engine::Claims claims_;
  std::map<std::string, int32_t> processors_;
};

}  // namespace piste::admin
