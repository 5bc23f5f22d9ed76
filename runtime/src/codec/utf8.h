#pragma once

#include <simdjson.h>

#include <cstdint>
#include <cstring>
#include <string_view>

namespace piste::codec {

inline std::string_view WithoutByteOrderMark(std::string_view text) {
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  return text.substr(text.starts_with(kMark) ? kMark.size() : 0);
}

inline bool IsUtf8(std::string_view text) {
  // From this size on, simdjson's set-up pays.
  constexpr size_t kLongText = 64;
  if (text.size() < kLongText) {
    uint64_t bits = 0;
    size_t at = 0;
    for (uint64_t word = 0; at + sizeof(word) <= text.size(); at += sizeof(word), bits |= word)
      std::memcpy(&word, text.data() + at, sizeof(word));
    for (; at < text.size(); ++at) bits |= static_cast<uint8_t>(text[at]);
    if ((bits & 0x8080808080808080) == 0) return true;
  }
  return simdjson::validate_utf8(text.data(), text.size());
}

}  // namespace piste::codec
