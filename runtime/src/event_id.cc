#include "event_id.h"

#include <absl/numeric/int128.h>
#include <fmt/compile.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <system_error>

#include <piste/internal/event_codec.h>

namespace piste {
namespace {

// As RFC 9562 lays it out.
std::string Uuid(uint64_t high, uint64_t low, int version) {
  return fmt::format(FMT_COMPILE("{:08x}-{:04x}-{}{:03x}-{:04x}-{:012x}"), high >> 32,
                     (high >> 16) & 0xFFFF, version, high & 0xFFF, 0x8000 | ((low >> 48) & 0x3FFF),
                     low & 0xFFFF'FFFF'FFFF);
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
