#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/status/status.h>

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <piste/processor.h>

#include "piste_journal.pb.h"
#include "state/journal_keys.h"
#include "state/record_queue.h"
#include "state/row_store.h"

namespace piste::state {

// All of one instance's state, as the rows of a journal: loaded from them, and saved to them.
class JournaledState {
 public:
  explicit JournaledState(const Processor& processor);

  // Takes up to kBatchSize of the journal's records, in order. Only rows and pieces count.
  void Load(std::span<const Record> records);
  // Checks what was loaded against the journal's last position record. DataLoss means that reading
  // again may help.
  absl::Status FinishLoading(const stored::Position& position);

  // Expects the records' keys to be looked up soon.
  void Prefetch(std::span<const Record> records) const;
  // An estimate of what SaveChanges would add.
  size_t changed_bytes() const;
  absl::Status SaveChanges(RecordQueue& journal);
  // Fills in the states and the row count.
  void Describe(stored::Position& position) const;

 private:
  struct Member {
    RowStore* rows;
    // A high guess, which the first checkpoint corrects before it can be too large to commit.
    size_t usual_row_bytes = 4096;
    size_t loaded_bytes = 0;
    size_t loaded_rows = 0;
    // The piece count of each row that the journal holds in pieces.
    absl::flat_hash_map<std::string, uint32_t> split_rows;
    // While loading. Compaction can leave parts of an outdated row, so neither a missing piece nor
    // a row that does not decode means anything before the end.
    std::map<std::string, std::map<uint32_t, std::string>> pieces;
    std::map<std::string, absl::Status, std::less<>> unreadable;
  };

  Member* Named(std::string_view name);
  absl::Status CheckDeclarations(const stored::Position& position);
  static void LoadRow(Member& member, std::string_view key, std::string_view value);
  static void LoadPiece(Member& member, const JournalKey& key, std::string_view value);
  static absl::Status JoinPieces(Member& member);
  static absl::Status Save(Member& member, RecordQueue& journal);
  static void SaveInPieces(Member& member, std::string_view key, std::string_view value,
                           RecordQueue& journal);

  const Processor& processor_;
  std::vector<Member> members_;
};

}  // namespace piste::state
