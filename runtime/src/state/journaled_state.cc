#include "state/journaled_state.h"

#include <algorithm>
#include <array>
#include <optional>

#include "errors.h"

namespace piste::state {

JournaledState::JournaledState(const Processor& processor) : processor_(&processor) {
  for (RowStore* rows : StoresOf(processor)) members_.emplace_back(*rows);
}

void JournaledState::MoveTo(const Processor& fresh) {
  processor_ = &fresh;
  for (RowStore* rows : StoresOf(fresh)) Named(rows->name())->MoveTo(*rows);
}

void JournaledState::Load(std::span<const Record> records) {
  std::array<std::optional<JournalKey>, kBatchSize> keys;
  std::array<std::string_view, kBatchSize> rows;
  for (size_t i = 0; i < records.size(); ++i) {
    keys[i] = DecodeKey(records[i].key);
    if (keys[i]) rows[i] = keys[i]->row;
  }
  // A checkpoint lists one table after another, so a batch is mostly of one.
  if (const JournaledRows* first = keys[0] ? Named(keys[0]->state) : nullptr) {
    first->rows().ExpectRows(std::span(rows).first(records.size()));
  }
  for (size_t i = 0; i < records.size(); ++i) {
    JournaledRows* member = keys[i] ? Named(keys[i]->state) : nullptr;
    if (loading_ != nullptr && loading_ != member) loading_->EndRow();
    loading_ = member;
    if (member != nullptr) member->Load(*keys[i], records[i].value);
  }
}

absl::Status JournaledState::CheckUnderstood(const stored::Position& position) {
  for (const stored::State& stored : position.states()) {
    const JournaledRows* member = Named(stored.name());
    const std::string declared =
        member != nullptr ? Spell(member->Declaration()) : "no state of that name";
    if (declared == Spell(stored)) continue;
    return absl::FailedPreconditionError(
        fmt::format("it holds {}, but the processor declares {}. Declare it as before, or run "
                    "`piste rename` or `piste drop` with --table {}",
                    Spell(stored), declared, stored.name()));
  }
  for (const JournaledRows& member : members_) PISTE_RETURN_IF_ERROR(member.CheckReadable());
  return absl::OkStatus();
}

absl::Status JournaledState::FinishLoading(const stored::Position& position) {
  if (loading_ != nullptr) loading_->EndRow();
  PISTE_RETURN_IF_ERROR(CheckUnderstood(position));
  if (rows() == position.rows()) return absl::OkStatus();
  return absl::DataLossError(fmt::format(
      "it holds {} rows, but its last checkpoint counted {}. Only piste may write to a journal",
      rows(), position.rows()));
}

void JournaledState::Prefetch(std::span<const Record> records) const {
  std::array<std::string_view, kBatchSize> keys;
  std::ranges::transform(records, keys.begin(), &Record::key);
  for (const JournaledRows& member : members_)
    member.rows().ExpectRecords(std::span(keys).first(records.size()));
}

size_t JournaledState::changed_bytes() const {
  size_t bytes = 0;
  for (const JournaledRows& member : members_) bytes += member.changed_bytes();
  return bytes;
}

void JournaledState::StartNoting(size_t limit) {
  for (const JournaledRows& member : members_) member.rows().StartNoting(limit);
}

void JournaledState::KeepChanges() {
  for (const JournaledRows& member : members_) member.rows().KeepChanges();
}

bool JournaledState::UndoChanges() {
  return std::ranges::all_of(
      members_, [](const JournaledRows& member) { return member.rows().UndoChanges(); });
}

absl::Status JournaledState::SaveChanges(RecordQueue& journal) {
  if (internal::StateAccess::Declared(*processor_).size() != members_.size()) {
    return absl::FailedPreconditionError(
        "state was made after the constructor. Declare it as a member");
  }
  for (JournaledRows& member : members_) {
    if (member.rows().changed_rows() == 0) continue;
    const absl::Status saved = Guarded([&] { return member.Save(journal); });
    if (!saved.ok()) {
      return Within(fmt::format("a row of \"{}\" cannot be saved", member.rows().name()), saved);
    }
  }
  return absl::OkStatus();
}

void JournaledState::Describe(stored::Position& position) const {
  for (const JournaledRows& member : members_) *position.add_states() = member.Declaration();
  position.set_rows(rows());
}

JournaledRows* JournaledState::Named(std::string_view name) {
  for (JournaledRows& member : members_) {
    if (member.rows().name() == name) return &member;
  }
  return nullptr;
}

size_t JournaledState::rows() const {
  size_t rows = 0;
  for (const JournaledRows& member : members_) rows += member.rows().size();
  return rows;
}

size_t JournaledState::memory_bytes() const {
  size_t bytes = 0;
  for (const JournaledRows& member : members_) bytes += member.rows().memory_bytes();
  return bytes;
}

absl::Status JournaledState::cache_failure() const {
  for (const JournaledRows& member : members_)
    PISTE_RETURN_IF_ERROR(member.rows().backing().failure());
  return absl::OkStatus();
}

}  // namespace piste::state
