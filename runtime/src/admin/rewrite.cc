#include "admin/rewrite.h"

#include <set>
#include <utility>

#include "admin/journal.h"

namespace piste::admin {
namespace {

using state::JournalKey;

// Adds to the queue what a row's record, or a piece's, is to become.
using Edit = absl::FunctionRef<void(JournalKey, std::string_view value, engine::RecordQueue&)>;

absl::Status Rewrite(Loan& loan, const PartitionId& from, const PartitionId& to, Edit edit) {
  engine::RecordQueue records;
  const auto commit = [&] {
    if (records.empty()) return absl::OkStatus();
    engine::Transaction writes;
    writes.push_back({{loan.app().JournalOf(to.processor), to.number}, std::exchange(records, {})});
    return loan.Commit({{to, loan.positions().at(to)}}, std::move(writes));
  };
  std::optional<std::string> pieced_row;
  PISTE_RETURN_IF_ERROR(ReadJournal(loan.app(), from, [&](const Record& record) {
    const std::optional<JournalKey> key = state::DecodeKey(record.key);
    if (!key || key->state.empty()) return absl::OkStatus();
    // A position record must not come between the records of one large row.
    if (records.bytes() >= kTransactionBytes && pieced_row != key->row)
      PISTE_RETURN_IF_ERROR(commit());
    pieced_row.reset();
    if (key->kind == JournalKey::kPiece) pieced_row = key->row;
    edit(*key, record.value, records);
    return absl::OkStatus();
  }));
  return commit();
}

}  // namespace

absl::Status ClearState(Loan& loan, Positions positions, const std::string& command) {
  stored::Unfinished mark;
  mark.set_command(command);
  mark.set_clearing(true);
  for (auto& [partition, position] : positions) *position.mutable_unfinished() = mark;
  PISTE_RETURN_IF_ERROR(loan.Commit(positions));
  std::set<std::string> processors;
  for (const auto& [partition, position] : positions) {
    PISTE_RETURN_IF_ERROR(EraseRows(loan, partition));
    processors.insert(partition.processor);
  }
  for (const std::string& processor : processors) PISTE_RETURN_IF_ERROR(Finish(loan, processor));
  return absl::OkStatus();
}

absl::Status Finish(Loan& loan, const std::string& processor) {
  Positions finished;
  for (const auto& [partition, position] : loan.positions()) {
    if (partition.processor == processor && position.has_unfinished())
      (finished[partition] = position).clear_unfinished();
  }
  return loan.Commit(std::move(finished));
}

absl::Status EraseRows(Loan& loan, const PartitionId& partition,
                       const std::optional<std::string>& state) {
  const auto erase = [&](JournalKey key, std::string_view value, engine::RecordQueue& records) {
    if (engine::IsNull(value) || (state && key.state != *state)) return;
    records.Push({.key = state::EncodeKey(key)});
    // A reader that holds a large row lets it go only for the tombstone of its whole form.
    if (key.kind == JournalKey::kPiece)
      records.Push({.key = state::EncodeKey({JournalKey::kRow, key.state, key.row})});
  };
  return Rewrite(loan, partition, partition, erase);
}

absl::Status CopyRows(Loan& loan, const PartitionId& from, const PartitionId& to) {
  return Rewrite(loan, from, to,
                 [](JournalKey key, std::string_view value, engine::RecordQueue& records) {
                   records.Push({.key = state::EncodeKey(key), .value = value});
                 });
}

absl::Status CopyState(Loan& loan, const PartitionId& partition, const std::string& from,
                       const std::string& to) {
  return Rewrite(loan, partition, partition,
                 [&](JournalKey key, std::string_view value, engine::RecordQueue& records) {
                   if (key.state != from) return;
                   key.state = to;
                   records.Push({.key = state::EncodeKey(key), .value = value});
                 });
}

}  // namespace piste::admin
