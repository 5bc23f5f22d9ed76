#include "app_command.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include "servers.h"

namespace piste::command {

void AppCommand::Declare(Syntax& syntax) {
  syntax.Required("APP", &app_, "The app's name");
  DeclareOwn(syntax);
}

absl::Status AppCommand::Run(const service::Settings& settings, Console& console) {
  PISTE_RETURN_IF_ERROR(CheckArguments());
  PISTE_ASSIGN_OR_RETURN(const auto servers, OpenServers(settings, console));
  PISTE_ASSIGN_OR_RETURN(const auto app, admin::Connection::Open(*servers, app_, expects()));
  app->on_progress = [&](const std::string& work, int64_t done, int64_t total) {
    if (!bar_ || work != work_) bar_.emplace(console, work_ = work);
    bar_->Show(done, total);
  };
  const absl::Cleanup end_progress = [&] { EndProgress(); };
  return RunOn(*app, settings, console);
}

absl::Status AppCommand::Offer(const absl::StatusOr<admin::Change>& change, Console& console) {
  EndProgress();
  if (!change.ok()) return change.status();
  if (!change->apply) {
    for (const std::string& reason : change->steps) console.Say(reason);
    return absl::OkStatus();
  }
  PISTE_RETURN_IF_ERROR(console.Confirm(change->steps));
  absl::Status applied = change->apply();
  EndProgress();
  if (engine::IsTransient(applied) || absl::IsDeadlineExceeded(applied))
    return {applied.code(), Cause(applied) + ". It is safe to run the command again"};
  if (applied.ok()) console.Say(change->outcome);
  return applied;
}

absl::StatusOr<std::vector<int32_t>> ParsePartitions(const std::vector<std::string>& lists) {
  std::vector<int32_t> numbers;
  for (const std::string& list : lists) {
    for (const auto item : absl::StrSplit(list, ',')) {
      if (!absl::SimpleAtoi(item, &numbers.emplace_back()) || numbers.back() < 0)
        return Misuse(fmt::format("--partition takes numbers from 0, not \"{}\"", list));
    }
  }
  return numbers;
}

}  // namespace piste::command
