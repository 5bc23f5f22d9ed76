#include "admin/status.h"

#include "admin/journal.h"
#include "admin/positions.h"
#include "engine/takeover/journal_marks.h"

namespace piste::admin {
namespace {

std::string NameOf(const engine::Member& member) {
  return fmt::format("{}:{}", member.host, member.pid);
}

// Gives whether the owner has the state loaded.
bool FindProcesses(const engine::Fleet& fleet, PartitionStatus& status) {
  const auto seat = fleet.seats.find(status.id);
  if (seat != fleet.seats.end()) status.owner = seat->second.holder;
  bool loaded = false;
  for (const auto& [name, member] : fleet.members) {
    const auto copy = member.copies.find(status.id);
    const bool warm = copy != member.copies.end() && copy->second == engine::Warmth::kWarm;
    if (seat != fleet.seats.end() && seat->second.member == name) {
      status.owner = NameOf(member);
      loaded = warm;
    } else if (copy != member.copies.end()) {
      status.standbys.push_back(NameOf(member) + (warm ? "" : " (warming)"));
    }
  }
  return loaded;
}

void Judge(const Connection& app, const engine::Fleet& fleet, const stored::Position& position,
           PartitionStatus& status) {
  const bool loaded = FindProcesses(fleet, status);
  const stored::Stop* stop = app.claims().StopOf(status.id);
  if (fleet.IsBorrowed(status.id)) {
    status.state = "borrowed";
  } else if (position.has_unfinished()) {
    status.state = "unfinished";
    status.cause = Cause(engine::CheckFinished(position));
  } else if (stop != nullptr) {
    status.state = "stopped";
    status.cause = stop->cause();
  } else if (!loaded) {
    status.state = status.owner.empty() ? "unowned" : "restoring";
  } else if (position.has_replay()) {
    status.state = "replaying";
  } else {
    const bool redriving =
        position.redrive().letters().next_offset() < position.redrive().end_offset();
    status.state = redriving ? "redriving" : "running";
  }
}

absl::StatusOr<PartitionStatus::Input> MeasureLag(Connection& app, const TopicPartition& partition,
                                                  bool exists, const stored::Position& position) {
  PartitionStatus::Input input{partition.topic};
  if (const stored::InputPosition* stored = FindInput(position, partition.topic))
    input.next_offset = stored->next_offset();
  if (!exists) return input;
  PISTE_ASSIGN_OR_RETURN(const engine::Extent extent, app.Measure(partition));
  input.end_offset = extent.end;
  input.lag = std::max<int64_t>(extent.end - input.next_offset.value_or(extent.begin), 0);
  return input;
}

absl::Status AddProcessor(Connection& app, const engine::Fleet& fleet, const std::string& processor,
                          std::vector<PartitionStatus>& all) {
  PISTE_ASSIGN_OR_RETURN(const std::vector<PartitionId> partitions, app.PartitionsOf(processor));
  PISTE_ASSIGN_OR_RETURN(const Positions positions, ReadPositions(app, partitions));
  PISTE_ASSIGN_OR_RETURN(const auto inputs, FindInputs(app, positions));
  for (const auto& [partition, position] : positions) {
    PartitionStatus& status =
        all.emplace_back(PartitionStatus{.id = partition, .rows = position.rows()});
    Judge(app, fleet, position, status);
    for (const auto& [topic, count] : inputs) {
      if (count > 0 && partition.number >= count) continue;
      PISTE_ASSIGN_OR_RETURN(status.inputs.emplace_back(),
                             MeasureLag(app, {topic, partition.number}, count > 0, position));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<PartitionStatus>> ReadStatus(Connection& app,
                                                        const std::string& processor) {
  if (!processor.empty()) PISTE_RETURN_IF_ERROR(app.ChooseProcessor(processor).status());
  PISTE_ASSIGN_OR_RETURN(const engine::Fleet fleet, app.Look());
  std::vector<PartitionStatus> all;
  for (const auto& [name, partitions] : app.processors()) {
    if (processor.empty() || name == processor)
      PISTE_RETURN_IF_ERROR(AddProcessor(app, fleet, name, all));
  }
  return all;
}

}  // namespace piste::admin
