// What the bytes of protobuf, Avro and Confluent's framing have in common.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace piste::codec {

// Whether bytes that do not decode may be framed ones.
inline bool LooksFramed(std::string_view bytes) { return bytes.size() >= 5 && bytes[0] == 0; }

inline uint64_t Zigzag(int64_t number) {
  return (static_cast<uint64_t>(number) << 1) ^ static_cast<uint64_t>(number >> 63);
}

inline int64_t Unzigzag(uint64_t bits) { return static_cast<int64_t>((bits >> 1) ^ -(bits & 1)); }

inline void AppendVarint(uint64_t bits, std::string& out) {
  for (; bits >= 0x80; bits >>= 7) out.push_back(static_cast<char>(bits | 0x80));
  out.push_back(static_cast<char>(bits));
}

// Takes one from the front of `in`, unless it is cut short or has more than 64 bits.
inline std::optional<uint64_t> TakeVarint(std::string_view& in) {
  uint64_t bits = 0;
  for (size_t i = 0; i < in.size(); ++i) {
    const uint64_t byte = static_cast<unsigned char>(in[i]);
    if (i == 9 && byte > 1) break;
    bits |= (byte & 0x7f) << (7 * i);
    if (byte < 0x80) {
      in.remove_prefix(i + 1);
      return bits;
    }
  }
  return std::nullopt;
}

inline std::optional<int64_t> TakeZigzag(std::string_view& in) {
  const std::optional<uint64_t> bits = TakeVarint(in);
  return bits ? std::optional(Unzigzag(*bits)) : std::nullopt;
}

}  // namespace piste::codec
