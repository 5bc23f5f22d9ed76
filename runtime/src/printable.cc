#include "printable.h"

#include <fmt/core.h>
#include <simdjson.h>

#include <algorithm>
#include <bit>
#include <cstdint>

namespace piste {
namespace {

constexpr char32_t kNotUtf8 = 0x110000;

struct Character {
  std::string_view bytes;
  char32_t code;
};

Character TakeCharacter(std::string_view& text) {
  const auto first = static_cast<unsigned char>(text[0]);
  const int size = std::countl_one(first);
  Character character{text.substr(0, 1), size == 0 ? first : kNotUtf8};
  const std::string_view bytes = text.substr(0, size);
  if (size > 0 && simdjson::validate_utf8(bytes.data(), bytes.size())) {
    character = {bytes, first & (0x7fU >> size)};
    for (const char byte : bytes.substr(1)) character.code = character.code << 6 | (byte & 0x3f);
  }
  text.remove_prefix(character.bytes.size());
  return character;
}

// C0 and C1, the line separators, and what changes the direction of text.
bool IsControl(char32_t code) {
  return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
         (code >= 0x2066 && code <= 0x2069) || code == kNotUtf8;
}

// With no early exit, so that the compiler tests many bytes at once.
bool IsPlain(std::string_view text) {
  uint8_t highest = 0;
  for (const char byte : text) highest = std::max(highest, static_cast<uint8_t>(byte - ' '));
  return highest <= '~' - ' ';
}

}  // namespace

std::string Printable(std::string_view bytes) {
  if (IsPlain(bytes)) return std::string(bytes);
  std::string text;
  while (!bytes.empty()) {
    const Character character = TakeCharacter(bytes);
    if (IsControl(character.code)) {
      for (const char byte : character.bytes)
        text += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
    } else {
      text += character.bytes;
    }
  }
  return text;
}

std::string PrintableJson(std::string_view json) {
  if (IsPlain(json)) return std::string(json);
  std::string text;
  while (!json.empty()) {
    const auto [bytes, code] = TakeCharacter(json);
    if (!IsControl(code)) {
      text += bytes;
    } else if (code >= ' ') {  // The others can only be white space between values.
      text += fmt::format("\\u{:04x}", code == kNotUtf8 ? 0xfffdU : uint32_t{code});
    }
  }
  return text;
}

}  // namespace piste
