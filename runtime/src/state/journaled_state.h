#pragma once

#include <absl/status/status.h>

#include <span>
#include <string_view>
#include <vector>

#include <piste/processor.h>

#include "piste_journal.pb.h"
#include "state/journaled_rows.h"

namespace piste::state {

// All of one instance's state, as the rows of a journal: loaded from them, and saved to them.
class JournaledState {
 public:
  explicit JournaledState(const Processor& processor);
  // With no unsaved change: gives the rows to a new processor of the same class.
  void MoveTo(const Processor& fresh);

  // Takes up to kBatchSize of the journal's records, in order. Only rows and pieces count.
  void Load(std::span<const Record> records);
  // Whether the processor declares all that the position lists, and could read all that it got.
  absl::Status CheckUnderstood(const stored::Position& position);
  // Checks what was loaded against the position record that came last. DataLoss means that reading
  // again may help.
  absl::Status FinishLoading(const stored::Position& position);

  // Expects the records' keys to be looked up soon.
  void Prefetch(std::span<const Record> records) const;
  // From now on each call's changes are noted, until they are kept or undone. RowUndo explains.
  void StartNoting(size_t limit);
  void KeepChanges();
  bool UndoChanges();
  // An estimate of what SaveChanges would add.
  size_t changed_bytes() const;
  absl::Status SaveChanges(RecordQueue& journal);
  // Fills in the states and the row count.
  void Describe(stored::Position& position) const;

  std::span<JournaledRows> members() { return members_; }
  JournaledRows* Named(std::string_view name);
  size_t rows() const;
  size_t memory_bytes() const;
  // After this, the state is fit only to be destroyed.
  absl::Status cache_failure() const;

 private:
  const Processor* processor_;
  std::vector<JournaledRows> members_;
  JournaledRows* loading_ = nullptr;
};

}  // namespace piste::state
