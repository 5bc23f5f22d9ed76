#include "service/replay.h"

#include <chrono>
#include <utility>

#include "admin/rewind.h"
#include "errors.h"
#include "service/remote_servers.h"

namespace piste::service {
namespace {

using std::chrono::steady_clock;

constexpr std::chrono::seconds kShowProgressEvery(2);

absl::StatusOr<admin::ReplayTerms> TermsOf(const Command& command) {
  admin::ReplayTerms terms{.publish = command.replay_publishes,
                           .allow_gaps = command.replay_allows_gaps};
  if (command.replay_to.empty()) return terms;
  const absl::StatusOr<admin::Target> to = admin::ParseTarget(command.replay_to);
  if (!to.ok()) return Within("--to", to.status());
  terms.to = *to;
  return terms;
}

}  // namespace

struct Replay::Parts {
  engine::Report report;
  std::unique_ptr<RemoteServers> servers;
  std::unique_ptr<admin::Connection> app;
  std::unique_ptr<admin::Loan> loan;
};

Replay::Replay() : parts_(std::make_unique<Parts>()) {}

Replay::~Replay() = default;

absl::Status Replay::Draft(const Settings& settings, engine::Plan& plan) {
  PISTE_ASSIGN_OR_RETURN(const admin::ReplayTerms terms, TermsOf(settings.command));
  return admin::ChooseForReplay(terms, plan);
}

absl::StatusOr<std::unique_ptr<Replay>> Replay::Begin(const Settings& settings, engine::Plan& plan,
                                                      const engine::Report& report,
                                                      std::function<bool()> told_to_stop) {
  PISTE_ASSIGN_OR_RETURN(admin::ReplayTerms terms, TermsOf(settings.command));
  terms.told_to_stop = std::move(told_to_stop);
  std::unique_ptr<Replay> replay(new Replay());
  Parts& parts = *replay->parts_;
  parts.report = report;
  PISTE_ASSIGN_OR_RETURN(parts.servers, RemoteServers::Open(settings, report));
  PISTE_ASSIGN_OR_RETURN(parts.app, admin::Connection::Open(*parts.servers, plan.app));
  parts.app->on_progress = [report, show_at = steady_clock::now() + kShowProgressEvery](
                               const std::string& work, int64_t done, int64_t total) mutable {
    if (steady_clock::now() < show_at || total <= 0) return;
    show_at = steady_clock::now() + kShowProgressEvery;
    report(engine::Severity::kInfo, fmt::format("{}, {}%", work, 100 * done / total));
  };
  PISTE_ASSIGN_OR_RETURN(parts.loan, admin::Rewind(*parts.app, terms, plan, report));
  return replay;
}

absl::Status Replay::Conclude(const absl::Status& run, bool interrupted) const {
  if (run.ok() && !interrupted) {
    parts_->report(engine::Severity::kInfo, "the replay is done");
    return run;
  }
  return Within(
      "the replay is unfinished. Run it again, or let the app finish it, with publishing muted",
      run.ok() ? absl::CancelledError("it was told to stop") : run);
}

}  // namespace piste::service
