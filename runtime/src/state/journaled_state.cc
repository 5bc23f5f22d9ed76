#include "state/journaled_state.h"

#include <algorithm>
#include <array>
#include <optional>

#include "errors.h"

namespace piste::state {
namespace {

stored::State Declaration(const RowStore& rows) {
  stored::State state;
  state.set_name(rows.name());
  state.set_kind(rows.kind() == internal::StateKind::kTable ? stored::State::TABLE
                                                            : stored::State::VALUE);
  state.set_type(rows.type().name());
  return state;
}

size_t UsualRowBytes(size_t bytes, size_t rows) { return std::max<size_t>(bytes / rows, 32); }

std::string Spell(const stored::State& state) {
  return fmt::format("{}<{}> \"{}\"", state.kind() == stored::State::TABLE ? "Table" : "Value",
                     state.type(), state.name());
}

}  // namespace

JournaledState::JournaledState(const Processor& processor) : processor_(processor) {
  for (RowStore* rows : StoresOf(processor)) members_.push_back({rows});
}

void JournaledState::Load(std::span<const Record> records) {
  std::array<std::optional<JournalKey>, kBatchSize> keys;
  std::array<std::string_view, kBatchSize> rows;
  for (size_t i = 0; i < records.size(); ++i) {
    keys[i] = DecodeKey(records[i].key);
    if (keys[i]) rows[i] = keys[i]->row;
  }
  // A checkpoint lists one table after another, so a batch is mostly of one.
  if (const Member* first = keys[0] ? Named(keys[0]->state) : nullptr) {
    first->rows->Prefetch(std::span(rows).first(records.size()));
  }
  for (size_t i = 0; i < records.size(); ++i) {
    Member* member = keys[i] ? Named(keys[i]->state) : nullptr;
    if (member == nullptr) continue;
    if (keys[i]->kind == JournalKey::kRow) {
      if (!member->pieces.empty() && !IsNull(records[i].value))
        member->pieces.erase(std::string(keys[i]->row));
      LoadRow(*member, keys[i]->row, records[i].value);
    } else {
      LoadPiece(*member, *keys[i], records[i].value);
    }
  }
}

absl::Status JournaledState::FinishLoading(const stored::Position& position) {
  PISTE_RETURN_IF_ERROR(CheckDeclarations(position));
  size_t rows = 0;
  for (Member& member : members_) {
    PISTE_RETURN_IF_ERROR(JoinPieces(member));
    if (!member.unreadable.empty()) {
      return absl::DataLossError(fmt::format(
          "{} rows of {} cannot be read, such as this one: {}. Run the version that wrote them",
          member.unreadable.size(), Spell(Declaration(*member.rows)),
          Cause(member.unreadable.begin()->second)));
    }
    rows += member.rows->size();
    if (member.loaded_rows > 0)
      member.usual_row_bytes = UsualRowBytes(member.loaded_bytes, member.loaded_rows);
  }
  if (rows == position.rows()) return absl::OkStatus();
  return absl::DataLossError(fmt::format(
      "it holds {} rows, but its last checkpoint counted {}. Only piste may write to a journal",
      rows, position.rows()));
}

void JournaledState::Prefetch(std::span<const Record> records) const {
  std::array<std::string_view, kBatchSize> keys;
  std::ranges::transform(records, keys.begin(), &Record::key);
  for (const Member& member : members_)
    member.rows->Prefetch(std::span(keys).first(records.size()));
}

size_t JournaledState::changed_bytes() const {
  size_t bytes = 0;
  for (const Member& member : members_)
    bytes += member.rows->changed_rows() * member.usual_row_bytes;
  return bytes;
}

absl::Status JournaledState::SaveChanges(RecordQueue& journal) {
  if (internal::StateAccess::Declared(processor_).size() != members_.size()) {
    return absl::FailedPreconditionError(
        "a Table or a Value was made after the constructor. Declare it as a member");
  }
  for (Member& member : members_) {
    if (member.rows->changed_rows() == 0) continue;
    const absl::Status saved = Guarded([&] { return Save(member, journal); });
    if (!saved.ok()) {
      return Within(fmt::format("a row of \"{}\" cannot be saved", member.rows->name()), saved);
    }
  }
  return absl::OkStatus();
}

void JournaledState::Describe(stored::Position& position) const {
  for (const Member& member : members_) {
    *position.add_states() = Declaration(*member.rows);
    position.set_rows(position.rows() + member.rows->size());
  }
}

JournaledState::Member* JournaledState::Named(std::string_view name) {
  for (Member& member : members_) {
    if (member.rows->name() == name) return &member;
  }
  return nullptr;
}

absl::Status JournaledState::CheckDeclarations(const stored::Position& position) {
  for (const stored::State& stored : position.states()) {
    const Member* member = Named(stored.name());
    const std::string declared =
        member != nullptr ? Spell(Declaration(*member->rows)) : "no state of that name";
    if (declared == Spell(stored)) continue;
    return absl::FailedPreconditionError(
        fmt::format("it holds {}, but the processor declares {}. Declare it as before, or start "
                    "afresh under another --name",
                    Spell(stored), declared));
  }
  return absl::OkStatus();
}

void JournaledState::LoadRow(Member& member, std::string_view key, std::string_view value) {
  if (!IsNull(value)) {
    member.loaded_bytes += key.size() + value.size();
    ++member.loaded_rows;
  }
  absl::Status loaded = Guarded([&] { return member.rows->Load(key, value); });
  if (!loaded.ok()) {
    member.unreadable.insert_or_assign(std::string(key), std::move(loaded));
  } else if (const auto stale = member.unreadable.find(key); stale != member.unreadable.end()) {
    member.unreadable.erase(stale);
  }
}

// A row's pieces come together and in order, so a new one outdates those after it, and a whole row
// outdates them all. That holds even if their tombstones expire before they are read.
void JournaledState::LoadPiece(Member& member, const JournalKey& key, std::string_view value) {
  const std::string row(key.row);
  auto& pieces = member.pieces[row];
  if (IsNull(value)) {
    pieces.erase(key.piece);
  } else {
    pieces.erase(pieces.upper_bound(key.piece), pieces.end());
    pieces[key.piece] = value;
  }
  if (pieces.empty()) member.pieces.erase(row);
}

absl::Status JournaledState::JoinPieces(Member& member) {
  while (!member.pieces.empty()) {
    const auto row = member.pieces.extract(member.pieces.begin());
    const auto count = static_cast<uint32_t>(row.mapped().size());
    if (row.mapped().rbegin()->first != count - 1) {
      return absl::DataLossError(
          fmt::format("a piece of a large row of \"{}\" is missing", member.rows->name()));
    }
    std::string value;
    for (const auto& [number, piece] : row.mapped()) value += piece;
    LoadRow(member, row.key(), value);
    member.split_rows[row.key()] = count;
  }
  return absl::OkStatus();
}

absl::Status JournaledState::Save(Member& member, RecordQueue& journal) {
  const size_t rows = member.rows->changed_rows();
  const size_t bytes_before = journal.bytes();
  std::string journal_key = EncodeKey({JournalKey::kRow, member.rows->name()});
  const size_t prefix = journal_key.size();
  PISTE_RETURN_IF_ERROR(member.rows->SaveChanges([&](std::string_view key, std::string_view value) {
    if (key.size() > kMaxKeyBytes) {
      return absl::InvalidArgumentError(
          fmt::format("its key has {} bytes, and the limit is {}", key.size(), kMaxKeyBytes));
    }
    const bool large = value.size() > kPieceBytes;
    if (large || !member.split_rows.empty()) SaveInPieces(member, key, large ? value : "", journal);
    journal_key.resize(prefix);
    journal.Push({.key = journal_key.append(key), .value = large ? std::string_view() : value});
    return absl::OkStatus();
  }));
  member.usual_row_bytes = UsualRowBytes(journal.bytes() - bytes_before, rows);
  return absl::OkStatus();
}

// Writes the pieces of `value`, and tombstones for any further ones that the row had.
void JournaledState::SaveInPieces(Member& member, std::string_view key, std::string_view value,
                                  RecordQueue& journal) {
  const auto count = static_cast<uint32_t>((value.size() + kPieceBytes - 1) / kPieceBytes);
  const auto former = member.split_rows.extract(std::string(key));
  const uint32_t former_count = former.empty() ? 0 : former.mapped();
  for (uint32_t piece = 0; piece < std::max(count, former_count); ++piece) {
    journal.Push({.key = EncodeKey({JournalKey::kPiece, member.rows->name(), key, piece}),
                  .value = piece < count ? value.substr(piece * kPieceBytes, kPieceBytes)
                                         : std::string_view()});
  }
  if (count > 0) member.split_rows[std::string(key)] = count;
}

}  // namespace piste::state
