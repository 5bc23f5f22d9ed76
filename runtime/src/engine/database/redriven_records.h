#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <string>

#include <piste/state.h>

#include "engine/ports/log.h"
#include "piste_database.pb.h"

namespace piste::engine {

// The dead letters that a DatabaseProcessor has been given, in order, as rows of a table. A
// database that is behind needs them again, each in its place, whatever has become of their topic.
// Like any use of a table, these calls throw if the cache fails.
class RedrivenRecords {
 public:
  explicit RedrivenRecords(Table<std::string>& rows) : rows_(rows) {}

  // `record` is null if it has failed again. So many `records` came before it.
  void Add(const Record* record, uint64_t records, int64_t next_offset,
           stored::DatabaseProgress& progress);
  // Forgets those that no replay can reach, as the input before them is gone.
  absl::Status Forget(stored::DatabaseProgress& progress);

  absl::StatusOr<stored::RedrivenRecord> Read(uint64_t number) const;
  // The number of the first that a database with so many records lacks.
  absl::StatusOr<uint64_t> FirstAfter(uint64_t records,
                                      const stored::DatabaseProgress& progress) const;

 private:
  Table<std::string>& rows_;
};

// It points into `redriven`, and into `headers`.
Record RecordOf(const stored::RedrivenRecord& redriven, std::string& headers);

}  // namespace piste::engine
