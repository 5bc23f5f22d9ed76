#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <span>
#include <string>

#include <piste/state.h>

#include "piste_database.pb.h"

namespace piste::state {

// The offsets of the records that were dead-lettered or skipped, as rows of a table. So they are
// journaled, and spill to disk. Like any use of a table, these calls throw if the cache fails.
class PassedRecords {
 public:
  static constexpr int64_t kBlockSize = 4096;

  explicit PassedRecords(Table<std::string>& rows) : rows_(rows) {}

  // They ascend, from beyond all that were added before.
  void Add(std::span<const int64_t> offsets);
  // Quick for offsets in turn. It does not see later changes to the block that it last read.
  absl::StatusOr<bool> Contains(int64_t offset);
  // Forgets the blocks that end after `from`, and no later than `to`.
  void Forget(int64_t from, int64_t to);
  void Clear();
  bool empty() const { return rows_.empty(); }

 private:
  Table<std::string>& rows_;
  int64_t read_number_ = -1;
  stored::PassedBlock read_;
};

}  // namespace piste::state
