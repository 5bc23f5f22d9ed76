// The keys of the journal's records. docs/formats.md is the reference.
#pragma once

#include <absl/status/status.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace piste::state {

// The version of all that piste stores.
inline constexpr uint32_t kFormat = 1;

inline constexpr size_t kMaxKeyBytes = size_t{32} << 10;
// A larger row is split into pieces of this size.
inline constexpr size_t kPieceBytes = size_t{256} << 10;

struct JournalKey {
  enum Kind : char { kStart = 'S', kPosition = 'P', kRow = 'R', kPiece = 'L' };

  Kind kind;
  std::string_view state;  // For rows and pieces.
  std::string_view row;
  uint32_t piece = 0;
};

std::string EncodeKey(const JournalKey& key);
std::optional<JournalKey> DecodeKey(std::string_view bytes);
// For a start record or a position record, whose kind is all of its key.
inline bool IsKeyOf(std::string_view bytes, JournalKey::Kind kind) {
  return bytes.size() == 1 && bytes[0] == kind;
}

// Refuses what a later version of piste has stored.
absl::Status CheckFormat(uint32_t format);

}  // namespace piste::state
