#include "engine/restore.h"

#include <algorithm>
#include <utility>

#include "errors.h"
#include "state/journal_keys.h"

namespace piste::engine {

using state::JournalKey;

absl::StatusOr<Instance> MakeInstance(const internal::StreamWiring& wiring) {
  Instance instance;
  const absl::Status made = Guarded([&] {
    instance.processor = wiring.make_processor();
    instance.state = std::make_unique<state::JournaledState>(*instance.processor);
    return instance.state->changed_bytes() == 0
               ? absl::OkStatus()
               : absl::FailedPreconditionError(
                     "it changes state, which is not loaded yet. Do that in Restore");
  });
  if (!made.ok()) return Within(fmt::format("the constructor of \"{}\"", wiring.name), made);
  return instance;
}

Write StartRecord(const Stream& stream, int32_t partition, const std::string& writer) {
  stored::Start start;
  start.set_format(state::kFormat);
  start.set_writer(writer);
  Write write{{stream.journal, partition}};
  write.records.Push(
      {.key = state::EncodeKey({JournalKey::kStart}), .value = start.SerializeAsString()});
  return write;
}

Restore::Restore(Log& log, const Stream& stream, Partition partition, Provenance provenance,
                 Instance instance)
    : stream_(stream),
      provenance_(std::move(provenance)),
      instance_(std::move(instance)),
      scan_(log, {stream.journal, partition.number()}, partition.epoch()) {}

absl::StatusOr<bool> Restore::Advance() {
  absl::StatusOr<bool> complete = scan_.Advance([&](auto records) { Load(records); });
  if (!complete.value_or(false)) return complete;
  PISTE_RETURN_IF_ERROR(
      Within(fmt::format("the journal {} is refused", stream_.journal), Verify()));
  return true;
}

void Restore::Load(std::span<const Record> records) {
  instance_.state->Load(records);
  for (const Record& record : records) {
    if (record.key.size() == 1 && record.key[0] == JournalKey::kPosition) {
      last_position_ = record.value;
    }
  }
}

absl::Status Restore::Verify() {
  stored::Position& position = instance_.position;
  if (last_position_ && (!position.ParseFromString(*last_position_) || position.format() == 0)) {
    return absl::DataLossError("its position record is damaged. Only piste may write to a journal");
  }
  PISTE_RETURN_IF_ERROR(state::CheckFormat(position.format()));
  if (!provenance_.journal_id.empty() && provenance_.journal_id != position.journal_id()) {
    return absl::DataLossError(
        "it has been deleted or replaced since this app checkpointed to it. Bring it back, or "
        "start afresh under another --name");
  }
  PISTE_RETURN_IF_ERROR(VerifyWiring());
  return instance_.state->FinishLoading(position);
}

absl::Status Restore::VerifyWiring() const {
  const stored::Position& position = instance_.position;
  if (last_position_ && stream_.stateful && position.partitions() != stream_.partitions) {
    return absl::FailedPreconditionError(fmt::format(
        "its state was built over {} partitions, and the input now has {}, so keys have moved. "
        "Start afresh under another --name",
        position.partitions(), stream_.partitions));
  }
  for (const stored::InputPosition& input : position.inputs()) {
    if (std::ranges::count(stream_.wiring.inputs, input.topic(), &internal::InputWiring::topic) ==
        0) {
      return absl::FailedPreconditionError(
          fmt::format("it was built from the topic {}, which is no longer an input. Wire it as "
                      "before, or start afresh under another --name",
                      input.topic()));
    }
  }
  return absl::OkStatus();
}

}  // namespace piste::engine
