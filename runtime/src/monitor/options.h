// What the user may choose about monitoring.
#pragma once

#include <absl/status/statusor.h>

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <piste/observation.h>

namespace prometheus {
class Registry;
}

namespace piste::monitor {

struct Options {
  std::string address;  // Empty for no server.
  std::string advertised;
  std::string token;
  std::chrono::steady_clock::duration stuck_after = std::chrono::seconds(30);
  // The user's own. Either may be null.
  std::function<void(const Observation&)> observer;
  std::shared_ptr<prometheus::Registry> metrics;
};

struct Address {
  std::string host;
  int port = 0;

  std::string ToString() const;
};

// Takes PORT, :PORT, HOST:PORT or [IPV6]:PORT. With no host it is loopback.
std::optional<Address> ParseAddress(std::string_view text);
// The empty text passes both. Neither error repeats the text, which may hold a secret.
absl::Status CheckAddress(std::string_view text);
absl::Status CheckToken(std::string_view text);

// For one of several processes that have the same settings.
void ShiftPort(Options& options, int by);

}  // namespace piste::monitor
