#include "admin/journal.h"

#include <absl/container/flat_hash_set.h>
#include <absl/hash/hash.h>

#include <algorithm>
#include <functional>
#include <optional>
#include <utility>

namespace piste::admin {
namespace {

using state::JournalKey;

constexpr int64_t kFirstTail = 64;
constexpr int64_t kTailGrowth = 16;
constexpr std::chrono::seconds kBriefPass(2);
constexpr int kMaxPasses = 20;
constexpr int64_t kShowEvery = 16384;
// At 17 bytes for each.
constexpr uint64_t kRowsPerCount = 3'000'000;

// Two unrelated hashes, so that no two keys can be expected to share both.
std::pair<size_t, size_t> Digest(std::string_view key) {
  return {std::hash<std::string_view>()(key), absl::Hash<std::string_view>()(key)};
}

}  // namespace

absl::StatusOr<stored::Position> ReadPosition(Connection& app, const PartitionId& partition) {
  const TopicPartition journal{app.JournalOf(partition.processor), partition.number};
  PISTE_ASSIGN_OR_RETURN(const engine::Extent extent, app.Measure(journal));
  std::optional<std::string> last;
  // Compaction may move the record to after the end that was measured, so each try measures again.
  for (int64_t tail = kFirstTail, from = extent.end; !last && from > extent.begin;
       tail *= kTailGrowth) {
    from = std::max(extent.begin, extent.end - tail);
    PISTE_ASSIGN_OR_RETURN(const engine::Extent now,
                           tail == kFirstTail ? extent : app.Measure(journal));
    PISTE_RETURN_IF_ERROR(app.Read(journal, {from, now.end}, [&](const Record& record) {
      if (state::IsKeyOf(record.key, JournalKey::kPosition)) last = record.value;
      return absl::OkStatus();
    }));
  }
  stored::Position position;
  if (!last) return position;
  if (!position.ParseFromString(*last) || position.format() == 0) {
    return absl::DataLossError(fmt::format("the position record of {} partition {} is damaged",
                                           journal.topic, journal.partition));
  }
  if (!position.has_unfinished())
    PISTE_RETURN_IF_ERROR(Within(journal.topic, state::CheckFormat(position.format())));
  return position;
}

absl::Status ReadJournal(Connection& app, const PartitionId& partition, Connection::Visit visit) {
  const TopicPartition journal{app.JournalOf(partition.processor), partition.number};
  PISTE_ASSIGN_OR_RETURN(engine::Extent span, app.Measure(journal));
  engine::Extent whole = span;
  const std::string work = "reading " + partition.ToString();
  bool at_checkpoint = true;
  int64_t shown = 0;
  const auto show = [&](const Record& record) {
    if (record.offset >= whole.end && at_checkpoint) return absl::OkStatus();
    if (!state::IsKeyOf(record.key, JournalKey::kStart))
      at_checkpoint = state::IsKeyOf(record.key, JournalKey::kPosition);
    if (++shown % kShowEvery == 0)
      app.on_progress(work, record.offset - whole.begin, whole.end - whole.begin);
    return visit(record);
  };
  // During a read, compaction may take a row's record for the sake of one beyond the end. So it
  // reads on, until the end stands still or what has come is too new to have been compacted.
  for (int pass = 0;; ++pass) {
    const engine::Time began = app.servers().now();
    PISTE_RETURN_IF_ERROR(app.Read(journal, span, show));
    if (pass > 0 && app.servers().now() - began < kBriefPass) break;
    PISTE_ASSIGN_OR_RETURN(const engine::Extent later, app.Measure(journal));
    if (later.end == span.end) break;
    if (pass == kMaxPasses) {
      return absl::UnavailableError(
          fmt::format("{} grows as fast as it can be read from here. Run the command nearer to the "
                      "brokers, or when the app is less busy",
                      journal.topic));
    }
    span = {span.end, later.end};
    whole.end = later.end;
  }
  // The end that was measured may lie within a transaction.
  while (!at_checkpoint) {
    PISTE_ASSIGN_OR_RETURN(const engine::Extent later, app.Measure(journal));
    if (later.end == span.end) {
      return absl::DataLossError(fmt::format(
          "{} has rows after its last checkpoint. Only piste may write to it", journal.topic));
    }
    span = {span.end, later.end};
    PISTE_RETURN_IF_ERROR(app.Read(journal, span, show));
  }
  return absl::OkStatus();
}

// A row lives under its whole key or under that of its first piece, never both.
absl::StatusOr<uint64_t> CountRows(Connection& app, const PartitionId& partition,
                                   const std::string& state, uint64_t rows_at_most) {
  const uint64_t passes = rows_at_most / kRowsPerCount + 1;
  uint64_t rows = 0;
  for (uint64_t pass = 0; pass < passes; ++pass) {
    absl::flat_hash_set<std::pair<size_t, size_t>> live;
    PISTE_RETURN_IF_ERROR(ReadJournal(app, partition, [&](const Record& record) {
      const std::optional<JournalKey> key = state::DecodeKey(record.key);
      if (!key || key->state != state || key->piece > 0) return absl::OkStatus();
      const auto digest = Digest(record.key);
      if (engine::IsNull(record.value)) {
        live.erase(digest);
      } else if (digest.first % passes == pass) {
        live.insert(digest);
      }
      return absl::OkStatus();
    }));
    rows += live.size();
  }
  return rows;
}

const stored::State* FindState(const stored::Position& position, std::string_view name) {
  const auto found = std::ranges::find(position.states(), name, &stored::State::name);
  return found != position.states().end() ? &*found : nullptr;
}

}  // namespace piste::admin
