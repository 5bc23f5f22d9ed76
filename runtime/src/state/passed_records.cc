#include "state/passed_records.h"

#include <absl/strings/ascii.h>

#include <algorithm>

namespace piste::state {
namespace {

std::string KeyOf(int64_t block) { return std::to_string(block); }

}  // namespace

void PassedRecords::Add(std::span<const int64_t> offsets) {
  for (auto next = offsets.begin(); next != offsets.end();) {
    const int64_t number = *next / kBlockSize;
    stored::PassedBlock block;
    for (; next != offsets.end() && *next / kBlockSize == number; ++next)
      block.add_offsets(*next % kBlockSize);
    // Messages in a row parse as one.
    static_cast<void>(block.AppendToString(rows_.Mutable(KeyOf(number))));
  }
}

absl::StatusOr<bool> PassedRecords::Contains(int64_t offset) {
  if (const int64_t number = offset / kBlockSize; number != read_number_) {
    const std::string* row = rows_.Find(KeyOf(number));
    if (!read_.ParseFromString(row != nullptr ? *row : std::string()))
      return absl::DataLossError("the journal's list of records that were passed over is damaged");
    read_number_ = number;
  }
  return std::ranges::binary_search(read_.offsets(), static_cast<uint32_t>(offset % kBlockSize));
}

void PassedRecords::Forget(int64_t from, int64_t to) {
  for (int64_t number = from / kBlockSize; number < to / kBlockSize && !empty(); ++number)
    rows_.Erase(KeyOf(number));
}

void PassedRecords::Clear() {
  for (const auto& [key, row] : rows_) {
    // The table has other rows too.
    if (absl::ascii_isdigit(key.front())) rows_.Erase(std::string(key));
  }
}

}  // namespace piste::state
