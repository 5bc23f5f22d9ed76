// A skip moves no position. It puts the place on record, and has the owner try again: the record is
// passed over if it fails again, and processed if its cause has been mended.
#include <algorithm>
#include <utility>

#include "admin/change.h"
#include "admin/loan.h"
#include "engine/task/skips.h"

namespace piste::admin {
namespace {

using engine::Obstacle;
using engine::Place;

// For so long after a skip, another that names no offset may be the same one, run again.
constexpr int64_t kRepeatWithinMs = int64_t{24} * 3600 * 1000;

template <class Stored>
bool IsInScope(const Stored& stored, const SkipRequest& request) {
  return (request.processor.empty() || stored.processor() == request.processor) &&
         (request.partitions.empty() ||
          std::ranges::count(request.partitions, stored.partition()) > 0);
}

template <class Stored>
bool IsNamed(const Stored& stored, const SkipRequest& request) {
  return IsInScope(stored, request) && stored.has_place() &&
         request.offset.value_or(stored.place().offset()) == stored.place().offset();
}

// The latest that the request may be a repetition of.
const stored::Skip* EarlierSkip(Connection& app, const SkipRequest& request) {
  const stored::Skip* latest = nullptr;
  for (const auto& [key, skip] : app.claims().skips()) {
    const bool recent = skip.time_ms() > app.servers().wall_ms() - kRepeatWithinMs;
    if (IsNamed(skip, request) && (recent || request.offset) &&
        (latest == nullptr || skip.time_ms() > latest->time_ms()))
      latest = &skip;
  }
  return latest;
}

bool IsOnRecord(const Connection& app, const Obstacle& obstacle) {
  const auto skip = app.claims().skips().find(engine::SkipKey(obstacle.place));
  return skip != app.claims().skips().end() && engine::ObstacleIn(skip->second) == obstacle;
}

absl::StatusOr<Change> ExplainIdleness(Connection& app, const SkipRequest& request) {
  if (const stored::Skip* earlier = EarlierSkip(app, request)) {
    return Change{{fmt::format("Nothing to do: the skip of {} is on record already.",
                               engine::PlaceIn(*earlier).Describe())}};
  }
  for (const auto& [key, stop] : app.claims().stops()) {
    if (!IsInScope(stop, request)) continue;
    return absl::FailedPreconditionError(
        fmt::format("{}/{} is not stopped at {}, but for this: {}", stop.processor(),
                    stop.partition(), stop.has_place() ? "that offset" : "a record", stop.cause()));
  }
  return absl::FailedPreconditionError(fmt::format(
      "no such partition is stopped. To move one that is not, use `piste reset {}`", app.app()));
}

// The records that they were meant for are gone, and a new topic has others at their offsets.
void WithdrawSkipsOfRecords(const Connection& app, const Place& loss,
                            engine::RecordQueue& records) {
  for (const auto& [key, skip] : app.claims().skips()) {
    const Place place = engine::PlaceIn(skip);
    if (!skip.place().loss() && place.processor == loss.processor &&
        place.partition == loss.partition)
      records.Push({.key = key});
  }
}

absl::Status Skip(Connection& app, const std::map<PartitionId, Obstacle>& obstacles) {
  Loan::Terms terms{.with_journals = false};
  for (const auto& [partition, obstacle] : obstacles) terms.partitions.push_back(partition);
  PISTE_ASSIGN_OR_RETURN(const std::unique_ptr<Loan> loan, Loan::Take(app, terms));
  engine::RecordQueue records;
  for (const auto& [partition, obstacle] : obstacles) {
    if (obstacle.loss) WithdrawSkipsOfRecords(app, obstacle.place, records);
    engine::PushSkip(obstacle, app.servers().wall_ms(), records);
    const stored::Stop* stop = app.claims().StopOf(partition);
    if (stop != nullptr && engine::ObstacleIn(*stop) == obstacle)
      records.Push({.key = engine::StopKey(partition)});
  }
  PISTE_RETURN_IF_ERROR(loan->Append(std::move(records)));
  return loan->GiveBack();
}

}  // namespace

absl::StatusOr<Change> PlanSkip(Connection& app, const SkipRequest& request) {
  if (!request.processor.empty() && EarlierSkip(app, request) == nullptr)
    PISTE_RETURN_IF_ERROR(app.ChooseProcessor(request.processor).status());
  std::vector<std::string> steps;
  std::map<PartitionId, Obstacle> obstacles;
  for (const auto& [key, stop] : app.claims().stops()) {
    if (!IsNamed(stop, request) || !app.processors().contains(stop.processor())) continue;
    const Obstacle& obstacle = obstacles[{stop.processor(), stop.partition()}] =
        engine::ObstacleIn(stop);
    const stored::Skip* earlier = request.offset ? nullptr : EarlierSkip(app, request);
    if (earlier != nullptr && !IsOnRecord(app, obstacle)) {
      return absl::FailedPreconditionError(fmt::format(
          "{} has been skipped already, and {}/{} is stopped at something else. To skip that too, "
          "name it: `{}`",
          engine::PlaceIn(*earlier).Describe(), stop.processor(), stop.partition(),
          engine::SkipCommand(app.app(), obstacle.place)));
    }
    const std::string& cause = stop.cause();
    steps.push_back(fmt::format("{}/{}: pass over this, if it fails again: {}.", stop.processor(),
                                stop.partition(),
                                cause.substr(0, cause.rfind(". ", cause.rfind("`piste skip")))));
  }
  if (obstacles.empty()) return ExplainIdleness(app, request);
  return Change{std::move(steps), [&app, obstacles] { return Skip(app, obstacles); },
                "The skip is on record. A running app goes on now, and another when it starts."};
}

}  // namespace piste::admin
