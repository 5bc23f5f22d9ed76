#pragma once

#include <optional>
#include <string>
#include <vector>

#include "admin/change.h"
#include "frame/command.h"

namespace piste::command {

// A subcommand whose first argument is an app.
class AppCommand : public Command {
 public:
  void Declare(Syntax& syntax) final;
  absl::Status Run(const service::Settings& settings, Console& console) final;

 protected:
  virtual void DeclareOwn(Syntax& syntax) = 0;
  // Before any server is asked.
  virtual absl::Status CheckArguments() { return absl::OkStatus(); }
  virtual admin::Connection::Expect expects() const { return admin::Connection::kExisting; }
  virtual absl::Status RunOn(admin::Connection& app, const service::Settings& settings,
                             Console& console) = 0;

  // Shows the plan, and carries it out if --yes is given.
  absl::Status Offer(const absl::StatusOr<admin::Change>& change, Console& console);
  void EndProgress() { bar_.reset(); }

 private:
  std::string app_;
  std::string work_;
  std::optional<Progress> bar_;
};

// Of --partition, which may be given many times, and with commas.
absl::StatusOr<std::vector<int32_t>> ParsePartitions(const std::vector<std::string>& lists);

}  // namespace piste::command
