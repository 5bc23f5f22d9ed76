#pragma once

#include <absl/status/statusor.h>

#include <atomic>
#include <string>

#include "registry/remote_registry.h"

namespace piste::registry {

struct Response {
  long status = 0;
  std::string body;
};

// A POST if there is a body, or else a GET. Every error is Unavailable.
absl::StatusOr<Response> Exchange(const Options& options, const std::string& url,
                                  const std::string& body, const std::atomic<bool>& cancelled);

// For one part of a URL's path.
std::string Escape(const std::string& text);

}  // namespace piste::registry
