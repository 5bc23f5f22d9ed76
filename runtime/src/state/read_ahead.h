#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "state/row_source.h"

namespace piste::state {

// Reads the rows that a batch of records is expected to ask for all at once, so that their waits
// for the disk overlap. It does so only while most expectations come true: a table may have other
// keys than the records, or be used by few of them.
class ReadAhead {
 public:
  // Replaces the expectations, and reorders `keys`. Each has `prefix` put before it.
  void Expect(RowSource& source, std::string_view prefix, std::span<std::string_view> keys);
  // As RowSource::Get. What was read ahead is given only once.
  absl::StatusOr<bool> Get(RowSource& source, std::string_view key, std::string& value);
  // For when the source may have newer rows than were read.
  void Forget() {
    queries_.clear();
    bytes_ = 0;
  }

  size_t bytes() const { return bytes_; }

 private:
  std::vector<RowQuery> queries_;  // In the order of their keys.
  size_t bytes_ = 0;
  // Lately: the expectations that came true, less those that did not.
  int64_t credit_ = 0;
};

}  // namespace piste::state
