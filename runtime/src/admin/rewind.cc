#include "admin/rewind.h"

#include <utility>
#include <vector>

#include "admin/positions.h"
#include "admin/rewinding.h"
#include "admin/rewrite.h"
#include "engine/takeover/retirement.h"

namespace piste::admin {
namespace {

std::vector<PartitionId> PartitionsOf(const engine::Plan& plan) {
  std::vector<PartitionId> partitions;
  for (const engine::Stream& stream : plan.streams) {
    for (int32_t number = 0; number < stream.partitions; ++number) {
      if (plan.policy.partitions.empty() || plan.policy.partitions.contains(number))
        partitions.push_back({stream.wiring.name, number});
    }
  }
  return partitions;
}

// The workers would refuse such a build too, but only once the state is gone.
absl::Status CheckMayClear(const Connection& app, const ReplayTerms& terms,
                           const engine::Plan& plan) {
  if (terms.told_to_stop())
    return absl::CancelledError("the replay was told to stop, and nothing was changed");
  return engine::RefuseWiring(plan, app.claims(), PartitionsOf(plan));
}

// Most refusals can be made without disturbing the owners.
absl::Status Foresee(Connection& app, const ReplayTerms& terms, const engine::Plan& plan) {
  Rewinding rewinding(app, terms, plan);
  PISTE_ASSIGN_OR_RETURN(const Positions positions, ReadPositions(app, PartitionsOf(plan)));
  PISTE_RETURN_IF_ERROR(rewinding.AddAll(positions));
  if (!rewinding.positions().empty()) return rewinding.CheckGaps();
  return absl::FailedPreconditionError(fmt::format(
      "there is nothing to replay, as {} has processed nothing yet. Start it instead", plan.app));
}

}  // namespace

absl::Status ChooseForReplay(const ReplayTerms& terms, engine::Plan& plan) {
  std::vector<engine::Stream> chosen;
  for (engine::Stream& stream : plan.streams) {
    if (stream.wiring.database != nullptr) {
      return absl::FailedPreconditionError(fmt::format(
          "\"{}\" keeps its state in a database, which replay cannot clear. To rebuild that, stop "
          "the app, empty the database, and start it: it catches up with publishing muted. To "
          "replay other processors, name them with --set processors=",
          stream.wiring.name));
    }
    (stream.stateful || terms.publish ? chosen : plan.elsewhere).push_back(std::move(stream));
  }
  plan.streams = std::move(chosen);
  plan.policy.until_end = true;
  if (!plan.streams.empty()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "no processor has state to rebuild. To send the outputs again, add --publish");
}

absl::StatusOr<std::unique_ptr<Loan>> Rewind(Connection& app, const ReplayTerms& terms,
                                             engine::Plan& plan, const engine::Report& report) {
  PISTE_RETURN_IF_ERROR(Foresee(app, terms, plan));
  PISTE_RETURN_IF_ERROR(CheckMayClear(app, terms, plan));
  PISTE_ASSIGN_OR_RETURN(std::unique_ptr<Loan> loan, Loan::Take(app, {PartitionsOf(plan)}));
  Rewinding rewinding(app, terms, plan);
  PISTE_RETURN_IF_ERROR(rewinding.AddAll(loan->positions()));
  PISTE_RETURN_IF_ERROR(rewinding.CheckGaps());
  PISTE_RETURN_IF_ERROR(CheckMayClear(app, terms, plan));
  for (const std::string& gap : rewinding.gaps())
    report(engine::Severity::kWarning, gap + ". Going on, as --allow-gaps says");

  report(engine::Severity::kInfo,
         fmt::format("clearing the state of {} partitions, to replay them {}",
                     rewinding.positions().size(),
                     terms.publish ? "and publish their outputs again" : "with publishing muted"));
  PISTE_RETURN_IF_ERROR(ClearState(*loan, rewinding.positions(), ReplayCommand(app)));
  PISTE_RETURN_IF_ERROR(loan->GiveBack());
  plan.policy.replay = rewinding.order();
  return loan;
}

}  // namespace piste::admin
