#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "admin/change.h"
#include "admin/status.h"
#include "testing/memory_servers.h"
#include "unit/database_scene.h"

namespace piste::test {

using admin::ResetRequest;
using admin::Target;
using Planner = std::function<absl::StatusOr<admin::Change>(admin::Connection&)>;

// Appends so many bytes to the key's text in each table, and publishes the sum of their sizes. It
// fails on a negative amount.
class Texts : public StreamProcessor<int64_t> {
 public:
  Texts(Topic<int64_t> output, const Lines& tables) : output_(std::move(output)) {
    for (const std::string& name : tables)
      tables_.push_back(std::make_unique<Table<std::string>>(this, name));
  }

  absl::Status Process(const int64_t& amount, Context& context) override {
    if (amount < 0) return absl::InvalidArgumentError("it is negative");
    int64_t size = 0;
    for (const auto& table : tables_)
      size += std::ssize(table->Mutable(context.key())->append(amount, 'x'));
    return context.Publish(output_, context.key(), size);
  }

 private:
  std::vector<std::unique_ptr<Table<std::string>>> tables_;
  Topic<int64_t> output_;
};

inline Wire WithTexts(const std::string& name = "texts", const Lines& tables = {"a"},
                      const std::string& input = "in") {
  return [=](App& app) {
    app.Stream<Texts>(name, {app.Register<int64_t>(input)}, app.Register<int64_t>("out"), tables);
  };
}

inline Planner Skipping(const admin::SkipRequest& request = {}) {
  return [=](admin::Connection& app) { return PlanSkip(app, request); };
}
inline Planner Resetting(const Target& to, ResetRequest::State state) {
  return [=](admin::Connection& app) { return PlanReset(app, {.to = to, .state = state}); };
}
inline Planner Renaming(const admin::Part& part, const std::string& to) {
  return [=](admin::Connection& app) { return PlanRename(app, part, to); };
}
inline Planner Dropping(const admin::Part& part, bool reuse = false) {
  return [=](admin::Connection& app) { return PlanDrop(app, part, reuse); };
}
inline Planner Importing(const engine::Offsets& offsets) {
  return [=](admin::Connection& app) {
    return PlanImport(
        app, {.processor = "texts", .source = "the group old", .read = [=] { return offsets; }});
  };
}

// A scene in which commands run beside the processes.
class CommandScene : public DatabaseScene {
 protected:
  // Plans and applies. The command is killed after so many `steps`, which gives Cancelled.
  absl::Status Do(const Planner& plan, int steps = INT32_MAX) {
    const engine::Time began = now_;
    testing::MemoryServers servers(kafka, zookeeper, fmt::format("command{}", ++commands_),
                                   [&]() -> absl::StatusOr<engine::Time> {
                                     if (steps-- <= 0) return absl::CancelledError("killed");
                                     if (on_step) on_step();
                                     if (now_ == began + seconds(10)) kafka.TimeOutTransactions();
                                     Pass(milliseconds(50));
                                     return now_;
                                   });
    servers.steps_per_wait = steps_at_once;
    absl::Status result = PlanAndApply(servers, plan);
    zookeeper.EndSession(servers.session());
    Pass(seconds(2));
    return result;
  }

  engine::Time commands_time() const { return now_; }
  // In place of Run, so that the commands know the time.
  void Pass(engine::Duration duration) {
    Run(duration);
    now_ += duration;
    for (Actor* actor : started_) {
      if (!actor->process || !actor->exited()) continue;
      exits.push_back(Cause(actor->result()));
      Kill(*actor);
    }
  }

  // A process that is gone once it has exited.
  Actor& Begin(const Wire& wire = WithTexts(), const Settings& settings = {},
               const Host& host = {}) {
    Actor& actor = Launch(fmt::format("p{}", started_.size()), wire, settings, host);
    started_.push_back(&actor);
    Pass(seconds(2));
    return actor;
  }

  void StopAll() {
    for (Actor* actor : started_) {
      if (actor->process) Stop(*actor);
    }
    Pass(seconds(1));
  }

  // What is published for the record.
  Lines Answer(std::string_view key, int64_t value, int32_t partition = 0) {
    const auto before = std::ssize(Read());
    Send(key, value, {"in", partition});
    Pass(seconds(2));
    Lines all = Read();
    return {all.begin() + before, all.end()};
  }

  std::vector<admin::PartitionStatus> Status() {
    std::vector<admin::PartitionStatus> status;
    const auto read = [&](admin::Connection& app) -> absl::StatusOr<admin::Change> {
      PISTE_ASSIGN_OR_RETURN(status, admin::ReadStatus(app));
      return admin::Change();
    };
    EXPECT_OK(Do(read));
    return status;
  }

  Lines plan;   // The last command's.
  Lines exits;  // Why processes have exited.
  std::function<void()> on_step;
  int steps_at_once = 1;

 private:
  absl::Status PlanAndApply(admin::Servers& servers, const Planner& planner) {
    // That sets its clock.
    PISTE_RETURN_IF_ERROR(servers.Wait());
    PISTE_ASSIGN_OR_RETURN(const auto app,
                           admin::Connection::Open(servers, "app", admin::Connection::kPerhapsNew));
    PISTE_ASSIGN_OR_RETURN(const admin::Change change, planner(*app));
    plan = change.steps;
    return change.apply ? change.apply() : absl::OkStatus();
  }

  engine::Time now_;
  int commands_ = 0;
  std::vector<Actor*> started_;
};

}  // namespace piste::test
