#include "event_id.h"

#include <absl/numeric/int128.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <system_error>

#include <piste/internal/event_codec.h>

namespace piste {
namespace {

// As RFC 9562 lays it out.
std::string Uuid(uint64_t high, uint64_t low, uint64_t version) {
  constexpr std::string_view kLayout = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
  constexpr uint64_t kVariant = uint64_t{2} << 62;
  absl::uint128 bits =
      absl::MakeUint128((high & ~uint64_t{0xF000}) | version << 12, (low << 2 >> 2) | kVariant);
  std::string text(kLayout);
  char* const digits = text.data();
#pragma GCC unroll 36
  for (size_t i = 0; i < kLayout.size(); ++i) {
    if (kLayout[i] == '-') continue;
    digits[i] = "0123456789abcdef"[absl::Uint128High64(bits) >> 60];
    bits <<= 4;
  }
  return text;
}

}  // namespace

std::string internal::RandomEventId() {
  // A generator's state would be the same in each forked process, and so would its ids.
  std::array<uint64_t, 2> random{};
  if (getentropy(random.data(), sizeof(random)) != 0)
    throw std::system_error(errno, std::generic_category(), "no random bytes for an event's id");
  return Uuid(random[0], random[1], 4);
}

// FNV-1a, of 128 bits.
std::string DerivedEventId(std::initializer_list<std::string_view> parts) {
  constexpr absl::uint128 kPrime = absl::MakeUint128(0x100'0000, 0x13B);
  absl::uint128 hash = absl::MakeUint128(0x6C62'272E'07BB'0142, 0x62B8'2175'6295'C58D);
  for (const std::string_view part : parts) {
    hash = (hash ^ part.size()) * kPrime;
    for (const char byte : part) hash = (hash ^ static_cast<uint8_t>(byte)) * kPrime;
  }
  return Uuid(absl::Uint128High64(hash), absl::Uint128Low64(hash), 8);
}

}  // namespace piste
