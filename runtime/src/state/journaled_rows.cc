#include "state/journaled_rows.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "errors.h"

namespace piste::state {
namespace {

size_t UsualRowBytes(size_t bytes, size_t rows) { return std::max<size_t>(bytes / rows, 32); }

struct Kind {
  internal::StateKind declared;
  stored::State::Kind stored;
  std::string_view member;
  std::string_view variety;
};

constexpr auto kKinds = std::to_array<Kind>({
    {internal::StateKind::kTable, stored::State::TABLE, "Table", ""},
    {internal::StateKind::kValue, stored::State::VALUE, "Value", ""},
    {internal::StateKind::kExpiringTable, stored::State::EXPIRING_TABLE, "Table", " with a TTL"},
    {internal::StateKind::kTimers, stored::State::TIMERS, "Timers", ""},
    {internal::StateKind::kWallTimers, stored::State::WALL_TIMERS, "Timers", " on the wall clock"},
    {internal::StateKind::kWindows, stored::State::WINDOWS, "Windows", ""},
    {internal::StateKind::kSessions, stored::State::SESSIONS, "Windows", " of sessions"},
});

}  // namespace

std::string Spell(const stored::State& state) {
  const auto* kind = std::ranges::find(kKinds, state.kind(), &Kind::stored);
  if (kind == kKinds.end())
    return fmt::format("\"{}\", of a kind from a newer piste", state.name());
  return fmt::format("{}<{}> \"{}\"{}", kind->member, state.type(), state.name(), kind->variety);
}

void JournaledRows::MoveTo(RowStore& fresh) {
  fresh.TakeRows(*rows_);
  rows_ = &fresh;
}

stored::State JournaledRows::Declaration() const {
  stored::State state;
  state.set_name(rows_->name());
  state.set_kind(std::ranges::find(kKinds, rows_->kind(), &Kind::declared)->stored);
  state.set_type(rows_->type().name());
  return state;
}

// A large row is its pieces, together and in order, and then a tombstone for its whole form. Any of
// the tombstones may have expired.
void JournaledRows::Load(const JournalKey& key, std::string_view value) {
  if (pieces_ > 0 && key.row != pieced_key_) Join();
  if (key.kind == JournalKey::kPiece) {
    LoadPiece(key, value);
  } else if (pieces_ > 0 && IsNull(value)) {
    Join();
  } else {
    pieces_ = 0;
    LoadRow(key.row, value, 0);
  }
}

void JournaledRows::LoadPiece(const JournalKey& key, std::string_view value) {
  // This piece, or its tombstone, outdates those from it on.
  pieces_ = std::min(pieces_, key.piece);
  pieced_value_.resize(std::min(pieced_value_.size(), pieces_ * kPieceBytes));
  if (IsNull(value)) return;
  if (key.piece > pieces_) {
    unreadable_.insert_or_assign(std::string(key.row),
                                 absl::DataLossError("a piece of a large row is missing"));
    pieces_ = 0;
    return;
  }
  pieced_key_ = key.row;
  pieced_value_.append(value);
  ++pieces_;
}

void JournaledRows::Join() {
  LoadRow(pieced_key_, std::exchange(pieced_value_, {}), std::exchange(pieces_, 0));
}

void JournaledRows::LoadRow(std::string_view key, std::string_view value, uint32_t pieces) {
  if (!IsNull(value)) {
    loaded_bytes_ += key.size() + value.size();
    if (std::has_single_bit(++loaded_rows_))
      usual_row_bytes_ = UsualRowBytes(loaded_bytes_, loaded_rows_);
  }
  if (pieces > 0) {
    split_rows_[std::string(key)] = pieces;
  } else if (!split_rows_.empty()) {
    split_rows_.erase(std::string(key));
  }
  absl::Status loaded = Guarded([&] { return rows_->Load(key, value); });
  if (!loaded.ok()) {
    unreadable_.insert_or_assign(std::string(key), std::move(loaded));
  } else if (const auto stale = unreadable_.find(key); stale != unreadable_.end()) {
    unreadable_.erase(stale);
  }
}

absl::Status JournaledRows::CheckReadable() const {
  if (unreadable_.empty()) return absl::OkStatus();
  return absl::DataLossError(fmt::format(
      "{} rows of {} cannot be read, such as this one: {}. Run the version that wrote them",
      unreadable_.size(), Spell(Declaration()), Cause(unreadable_.begin()->second)));
}

absl::Status JournaledRows::Save(RecordQueue& journal) {
  const size_t rows = rows_->changed_rows();
  const size_t bytes_before = journal.bytes();
  std::string journal_key = EncodeKey({JournalKey::kRow, rows_->name()});
  const size_t prefix = journal_key.size();
  PISTE_RETURN_IF_ERROR(rows_->SaveChanges([&](std::string_view key, std::string_view value) {
    if (key.size() > kMaxKeyBytes) {
      return absl::InvalidArgumentError(
          fmt::format("its key has {} bytes, and the limit is {}", key.size(), kMaxKeyBytes));
    }
    const bool large = value.size() > kPieceBytes;
    if (large || !split_rows_.empty()) SaveInPieces(key, large ? value : "", journal);
    journal_key.resize(prefix);
    journal.Push({.key = journal_key.append(key), .value = large ? std::string_view() : value});
    return absl::OkStatus();
  }));
  usual_row_bytes_ = UsualRowBytes(journal.bytes() - bytes_before, rows);
  return absl::OkStatus();
}

// Writes the pieces of `value`, and tombstones for any further ones that the row had.
void JournaledRows::SaveInPieces(std::string_view key, std::string_view value,
                                 RecordQueue& journal) {
  const auto count = static_cast<uint32_t>((value.size() + kPieceBytes - 1) / kPieceBytes);
  const auto former = split_rows_.extract(std::string(key));
  const uint32_t former_count = former.empty() ? 0 : former.mapped();
  for (uint32_t piece = 0; piece < std::max(count, former_count); ++piece) {
    journal.Push({.key = EncodeKey({JournalKey::kPiece, rows_->name(), key, piece}),
                  .value = piece < count ? value.substr(piece * kPieceBytes, kPieceBytes)
                                         : std::string_view()});
  }
  if (count > 0) split_rows_[std::string(key)] = count;
}

void JournaledRows::Attach(RowSource& cache, const stored::CacheMark::Table& cached) {
  rows_->Attach(cache, cached.rows());
  for (const stored::CacheMark::SplitRow& row : cached.split_rows())
    split_rows_[row.key()] = row.pieces();
}

stored::CacheMark::Table JournaledRows::DescribeCache() const {
  stored::CacheMark::Table cached;
  cached.set_name(rows_->name());
  cached.set_rows(rows_->backing().cached_rows());
  for (const auto& [key, pieces] : split_rows_) {
    stored::CacheMark::SplitRow& row = *cached.add_split_rows();
    row.set_key(key);
    row.set_pieces(pieces);
  }
  return cached;
}

}  // namespace piste::state
