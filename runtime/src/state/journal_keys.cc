#include "state/journal_keys.h"

#include <fmt/core.h>

#include <piste/codec.h>

namespace piste::state {

std::string EncodeKey(const JournalKey& key) {
  std::string bytes(1, key.kind);
  if (key.kind != JournalKey::kRow && key.kind != JournalKey::kPiece) return bytes;
  bytes.append(key.state).push_back('\0');
  if (key.kind == JournalKey::kPiece) {
    std::string number;
    Codec<uint32_t>::Encode(key.piece, &number).IgnoreError();
    bytes.append(number);
  }
  return bytes.append(key.row);
}

std::optional<JournalKey> DecodeKey(std::string_view bytes) {
  if (bytes.empty()) return std::nullopt;
  JournalKey key{static_cast<JournalKey::Kind>(bytes.front())};
  bytes.remove_prefix(1);
  if (key.kind == JournalKey::kStart || key.kind == JournalKey::kPosition) {
    return bytes.empty() ? std::optional(key) : std::nullopt;
  }
  const size_t name_end = bytes.find('\0');
  if (name_end == std::string_view::npos) return std::nullopt;
  key.state = bytes.substr(0, name_end);
  key.row = bytes.substr(name_end + 1);
  if (key.kind == JournalKey::kRow) return key;
  if (key.kind != JournalKey::kPiece ||
      !Codec<uint32_t>::Decode(key.row.substr(0, sizeof(key.piece)), &key.piece).ok()) {
    return std::nullopt;
  }
  key.row.remove_prefix(sizeof(key.piece));
  return key;
}

absl::Status CheckFormat(uint32_t format) {
  if (format <= kFormat) return absl::OkStatus();
  return absl::FailedPreconditionError(fmt::format(
      "it was written in format {}, and this build reads up to {}. Build with a newer piste",
      format, kFormat));
}

}  // namespace piste::state
