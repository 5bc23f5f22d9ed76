#include "testing/memory_process.h"

#include "engine/replica/instance.h"
#include "errors.h"

namespace piste::testing {
namespace {

absl::StatusOr<engine::Instance> LoadCommitted(const MemoryKafka& kafka,
                                               const engine::Stream& stream, int32_t partition) {
  absl::StatusOr<engine::Instance> instance = engine::MakeInstance(stream.wiring);
  if (!instance.ok()) return instance;
  for (const StoredRecord& stored : kafka.Committed({stream.journal, partition})) {
    const Record record = stored.view();
    instance->state->Load({&record, 1});
    if (record.key == state::EncodeKey({state::JournalKey::kPosition})) {
      PISTE_RETURN_IF_ERROR(Codec<stored::Position>::Decode(record.value, &instance->position));
    }
  }
  PISTE_RETURN_IF_ERROR(instance->state->FinishLoading(instance->position));
  return instance;
}

absl::StatusOr<std::map<std::string, std::string>> EncodeRows(const Processor& processor,
                                                              const std::string& name,
                                                              Stamps stamps) {
  std::map<std::string, std::string> encoded;
  for (state::RowStore* rows : state::StoresOf(processor)) {
    if (rows->name() != name) continue;
    internal::Rows::Cursor cursor;
    for (rows->Advance(cursor); cursor.value != nullptr; rows->Advance(cursor)) {
      std::string& bytes = encoded[std::string(cursor.key)];
      PISTE_RETURN_IF_ERROR(rows->type().encode(cursor.value, &bytes));
      if (rows->type().stamp != nullptr && stamps == Stamps::kLeftOut)
        bytes.resize(bytes.size() - sizeof(int64_t));
    }
  }
  return encoded;
}

}  // namespace

void MemoryProcess::Settle(engine::Time now, uint64_t record_limit, const engine::Slot* only) {
  const auto enough = [&] { return records_kept() >= record_limit; };
  const auto slice_over = [&] {
    return enough() || (only != nullptr && turn.slot != nullptr && turn.slot != only);
  };
  for (bool news = true; news;) {
    const bool wished = worker.Step(now, slice_over).step_by <= now;
    // The slots that are held back would wish for steps for ever.
    const bool busy =
        !enough() && (only == nullptr ? wished : worker.progressed() || only->advance_by() <= now);
    const bool seats_changed = ownership.Sync(now);
    const bool written = disk && disk->Settle();
    news = log->Settle() || seats_changed || written || busy;
  }
}

absl::StatusOr<std::map<std::string, std::string>> ReadState(
    const MemoryKafka& kafka, const MemoryProcess* process, const engine::Stream& stream,
    int32_t partition, const std::string& name, Stamps stamps) {
  if (process != nullptr) {
    for (const engine::Slot& slot : process->worker.slots()) {
      if (slot.id() == engine::PartitionId{stream.wiring.name, partition} &&
          slot.processor() != nullptr) {
        return EncodeRows(*slot.processor(), name, stamps);
      }
    }
  }
  const absl::StatusOr<engine::Instance> committed = LoadCommitted(kafka, stream, partition);
  if (!committed.ok()) return committed.status();
  return EncodeRows(*committed->processor, name, stamps);
}

}  // namespace piste::testing
