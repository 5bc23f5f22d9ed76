#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/status/status.h>

#include <algorithm>
#include <map>
#include <string>
#include <string_view>

#include "piste_cache.pb.h"
#include "piste_journal.pb.h"
#include "state/journal_keys.h"
#include "state/record_queue.h"
#include "state/row_store.h"

namespace piste::state {

// One member of a processor as records of the journal, where a large row is several.
class JournaledRows {
 public:
  explicit JournaledRows(RowStore& rows) : rows_(&rows) {}

  RowStore& rows() const { return *rows_; }
  void MoveTo(RowStore& fresh);
  stored::State Declaration() const;

  void Load(const JournalKey& key, std::string_view value);
  // What follows in the journal is not of the row that Load last took.
  void EndRow() {
    if (pieces_ > 0) Join();
  }
  // Compaction can leave parts of an outdated row, so this means nothing before the journal's end.
  absl::Status CheckReadable() const;

  // An estimate of what Save would add.
  size_t changed_bytes() const {
    return std::max(rows_->changed_rows() * usual_row_bytes_, rows_->former_bytes());
  }
  absl::Status Save(RecordQueue& journal);

  void Attach(RowSource& cache, const stored::CacheMark::Table& cached);
  stored::CacheMark::Table DescribeCache() const;

 private:
  void LoadRow(std::string_view key, std::string_view value, uint32_t pieces);
  void LoadPiece(const JournalKey& key, std::string_view value);
  void Join();
  void SaveInPieces(std::string_view key, std::string_view value, RecordQueue& journal);

  RowStore* rows_;
  // A high guess, which the first rows correct before a checkpoint can be too large to commit.
  size_t usual_row_bytes_ = 4096;
  size_t loaded_bytes_ = 0;
  size_t loaded_rows_ = 0;
  // The piece count of each row that the journal holds in pieces.
  absl::flat_hash_map<std::string, uint32_t> split_rows_;
  std::map<std::string, absl::Status, std::less<>> unreadable_;

  // The large row that is being loaded.
  std::string pieced_key_;
  std::string pieced_value_;
  uint32_t pieces_ = 0;
};

// As it would be declared.
std::string Spell(const stored::State& state);

}  // namespace piste::state
