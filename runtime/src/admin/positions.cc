#include "admin/positions.h"

#include <algorithm>

#include <piste/internal/database_host.h>
#include "admin/journal.h"
#include "admin/retire.h"
#include "engine/takeover/journal_marks.h"
#include "engine/task/feed.h"

namespace piste::admin {
namespace {

// For a processor whose positions list none. The group and the stops may name one that is dropped.
absl::StatusOr<std::map<std::string, int32_t>> GuessInputs(Connection& app,
                                                           const Positions& positions) {
  std::map<std::string, int32_t> inputs;
  const std::string& processor = positions.begin()->first.processor;
  const auto is_stored = [](const auto& entry) { return !entry.second.journal_id().empty(); };
  if (std::ranges::none_of(positions, is_stored)) {
    PISTE_ASSIGN_OR_RETURN(const engine::Offsets copied,
                           app.servers().GroupOffsets(app.GroupOf(processor)));
    for (const auto& [partition, offset] : copied) inputs[partition.topic];
  }
  for (const auto& [key, stop] : app.claims().stops()) {
    const std::string& topic = stop.place().topic();
    if (stop.processor() == processor && stop.has_place() && !engine::IsDueTopic(topic))
      inputs[topic];
  }
  std::erase_if(inputs, [&](const auto& input) {
    return FindRetirement(app, {.processor = processor, .input = input.first}) != nullptr;
  });
  return inputs;
}

}  // namespace

absl::StatusOr<Positions> ReadPositions(Connection& app,
                                        const std::vector<PartitionId>& partitions) {
  Positions positions;
  for (const PartitionId& partition : partitions) {
    app.on_progress("reading positions", std::ssize(positions), std::ssize(partitions));
    PISTE_ASSIGN_OR_RETURN(positions[partition], ReadPosition(app, partition));
  }
  return positions;
}

absl::Status CheckFinishedBut(const Positions& positions, const std::string& command) {
  for (const auto& [partition, position] : positions) {
    if (command.empty() || position.unfinished().command() != command)
      PISTE_RETURN_IF_ERROR(Within(partition.ToString(), engine::CheckFinished(position)));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::map<std::string, int32_t>> FindInputs(Connection& app,
                                                          const Positions& positions) {
  std::map<std::string, int32_t> inputs;
  for (const auto& [partition, position] : positions) {
    for (const stored::InputPosition& input : position.inputs()) inputs[input.topic()];
  }
  if (inputs.empty() && !positions.empty()) {
    PISTE_ASSIGN_OR_RETURN(inputs, GuessInputs(app, positions));
  }
  for (auto& [topic, partitions] : inputs) {
    PISTE_ASSIGN_OR_RETURN(partitions, app.CountPartitions(topic));
  }
  return inputs;
}

void MoveInput(Connection& app, const std::string& topic, int64_t next_offset, int32_t partitions,
               stored::Position& position) {
  if (position.journal_id().empty()) {
    position.set_journal_id(app.servers().UniqueId());
    position.set_partitions(partitions);
  }
  auto& inputs = *position.mutable_inputs();
  const auto known = std::ranges::find(inputs, topic, &stored::InputPosition::topic);
  const bool is_new = known == inputs.end();
  stored::InputPosition& input = is_new ? *inputs.Add() : *known;
  if (is_new || next_offset < input.first_offset()) input.set_first_offset(next_offset);
  input.set_topic(topic);
  input.set_next_offset(next_offset);
  input.clear_last_record();
}

void ForgetState(Connection& app, stored::Position& position) {
  // The database is then refused until it has been emptied too.
  if (IsOfDatabase(position)) position.mutable_lineage()->set_database_id(app.servers().UniqueId());
  position.clear_states();
  position.clear_rows();
  position.clear_clock();
  for (stored::InputPosition& input : *position.mutable_inputs())
    input.set_first_offset(input.next_offset());
}

bool IsOfDatabase(const stored::Position& position) {
  return FindState(position, internal::DatabaseParts::kProgressName) != nullptr;
}

absl::StatusOr<bool> IsSameTopic(Connection& app, const TopicPartition& partition,
                                 const stored::InputPosition& position) {
  PISTE_ASSIGN_OR_RETURN(const engine::Extent extent, app.Measure(partition));
  if (position.next_offset() > extent.end) return false;
  const stored::Fingerprint& last = position.last_record();
  if (!position.has_last_record() || last.offset() < extent.begin) return true;
  bool same = true;
  const auto compare = [&](const Record& record) {
    same &= record.offset == last.offset() && engine::Fingerprint(record) == last.hash();
    return absl::OkStatus();
  };
  PISTE_RETURN_IF_ERROR(app.Read(partition, {last.offset(), position.next_offset()}, compare));
  return same;
}

}  // namespace piste::admin
