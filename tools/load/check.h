// Compares a job's results with its input, which must have stopped growing. A fault is a
// std::runtime_error that names it. `patience` is the longest wait for the next record.
#pragma once

#include <cstdint>
#include <string>

#include "load/client.h"

namespace load {

struct Verified {
  int64_t payments = 0;
  int64_t accounts = 0;
  int64_t cents = 0;
};

// Waits for `output` to catch up. Each account's outputs must be exactly its running totals.
// With `so_far`, the job has stopped midway through an input of one partition.
Verified CheckOutputs(const std::string& input, const std::string& output, Seconds patience,
                      bool so_far);

// The last row of each account in `changelog` must be its final total. A row's key is `key_prefix`
// and the account; other records are skipped.
Verified CheckTotals(const std::string& input, const std::string& changelog,
                     const std::string& key_prefix, Seconds patience);

}  // namespace load
