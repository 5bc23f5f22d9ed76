#include "monitor/gate.h"

#include <absl/strings/ascii.h>
#include <arpa/inet.h>
#include <netinet/in.h>

#include <algorithm>

namespace piste::monitor {
namespace {

// Its time depends only on the length of `given`. `secret` is not empty.
bool SameSecret(std::string_view given, std::string_view secret) {
  volatile size_t difference = given.size() ^ secret.size();
  for (size_t i = 0; i < given.size(); ++i)
    difference = difference | static_cast<unsigned char>(given[i] ^ secret[i % secret.size()]);
  return difference == 0;
}

std::string_view BearerIn(std::string_view authorization) {
  constexpr std::string_view kScheme = "bearer ";
  if (absl::AsciiStrToLower(std::string(authorization.substr(0, kScheme.size()))) != kScheme)
    return {};
  return authorization.substr(kScheme.size());
}

}  // namespace

bool IsLoopback(const std::string& host) {
  if (in_addr four{}; inet_pton(AF_INET, host.c_str(), &four) == 1)
    return ntohl(four.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  in6_addr six{};
  return inet_pton(AF_INET6, host.c_str(), &six) == 1 && IN6_IS_ADDR_LOOPBACK(&six);
}

Gate::Gate(const Options& options, bool on_loopback)
    : on_loopback_(on_loopback), token_(options.token) {
  for (const std::string& text : {options.address, options.advertised}) {
    if (const auto address = ParseAddress(text))
      own_names_.push_back(absl::AsciiStrToLower(address->host));
  }
}

std::optional<Response> Gate::CheckHost(const std::string& host) const {
  // A browser always names one.
  if (!on_loopback_ || host.empty()) return std::nullopt;
  const bool has_port = host.find(':') != std::string::npos && !host.ends_with(']');
  const std::optional<Address> named =
      ParseAddress(absl::AsciiStrToLower(has_port ? host : host + ":0"));
  if (named && (IsLoopback(named->host) || std::ranges::count(own_names_, named->host) > 0))
    return std::nullopt;
  return Refusal(403,
                 "on loopback, the Host header must be localhost, a loopback address or the host "
                 "of the setting http.advertised");
}

std::optional<Response> Gate::CheckTrust(std::string_view authorization,
                                         std::string_view site) const {
  // It could not read the answer, but it could tell a row that is there from one that is not.
  if (site == "cross-site" || site == "same-site")
    return Refusal(403, "a page on another site may not read state");
  if (token_.empty() && on_loopback_) return std::nullopt;
  if (token_.empty())
    return Refusal(403, "off loopback, reading state needs a token. Set PISTE_HTTP_TOKEN");
  if (SameSecret(BearerIn(authorization), token_)) return std::nullopt;
  return Refusal(401, "reading state needs the app's token, as: Authorization: Bearer TOKEN");
}

}  // namespace piste::monitor
