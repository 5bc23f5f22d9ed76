#include "monitor/options.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>

namespace piste::monitor {
namespace {

constexpr size_t kShortestToken = 16;
constexpr size_t kLongestToken = 1024;
constexpr size_t kLongestHost = 253;

}  // namespace

std::string Address::ToString() const {
  return host.find(':') != std::string::npos ? fmt::format("[{}]:{}", host, port)
                                             : fmt::format("{}:{}", host, port);
}

std::optional<Address> ParseAddress(std::string_view text) {
  const size_t colon = text.rfind(':');
  std::string_view host = colon != std::string_view::npos ? text.substr(0, colon) : "";
  const std::string_view digits = colon != std::string_view::npos ? text.substr(colon + 1) : text;
  uint16_t port = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), port);
  if (error != std::errc() || end != digits.end()) return std::nullopt;

  const bool bracketed = host.size() > 2 && host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  const auto allowed = [&](char c) {
    return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_' || (bracketed && c == ':');
  };
  if (host.size() > kLongestHost || !std::ranges::all_of(host, allowed)) return std::nullopt;
  return Address{std::string(host.empty() ? "127.0.0.1" : host), port};
}

absl::Status CheckAddress(std::string_view text) {
  if (text.empty() || ParseAddress(text)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "expected PORT, HOST:PORT or [IPV6]:PORT, with a port up to 65535 and no http://");
}

absl::Status CheckToken(std::string_view text) {
  if (text.empty() || (text.size() >= kShortestToken && text.size() <= kLongestToken &&
                       std::ranges::all_of(text, absl::ascii_isgraph))) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(fmt::format(
      "expected {} to {} ASCII characters with no space, as `openssl rand -hex 16` gives",
      kShortestToken, kLongestToken));
}

void ShiftPort(Options& options, int by) {
  for (std::string* text : {&options.address, &options.advertised}) {
    std::optional<Address> address = ParseAddress(*text);
    if (!address || address->port == 0) continue;
    address->port += by;
    *text = address->ToString();
  }
}

}  // namespace piste::monitor
