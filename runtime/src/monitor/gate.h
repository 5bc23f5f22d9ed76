#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "monitor/documents.h"
#include "monitor/options.h"

namespace piste::monitor {

// For a numeric address.
bool IsLoopback(const std::string& host);

// Decides who may see what, from a request's headers.
class Gate {
 public:
  Gate(const Options& options, bool on_loopback);

  // Another site can give its own name a loopback address, and so have a browser read from us.
  std::optional<Response> CheckHost(const std::string& host) const;
  // For rows, and for text that may quote them. `site` is the header Sec-Fetch-Site.
  std::optional<Response> CheckTrust(std::string_view authorization, std::string_view site) const;

 private:
  const bool on_loopback_;
  const std::string token_;
  std::vector<std::string> own_names_{"localhost"};
};

}  // namespace piste::monitor
