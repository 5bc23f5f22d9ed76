#include "host/names.h"

#include <absl/random/random.h>
#include <fmt/core.h>
#include <unistd.h>

#include <array>

namespace piste::host {

std::string HostName() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return host.data();
}

std::string RandomName() {
  thread_local absl::BitGen random;
  return fmt::format("{:016x}", absl::Uniform<uint64_t>(random));
}

std::string UniqueId() { return RandomName() + RandomName(); }

}  // namespace piste::host
