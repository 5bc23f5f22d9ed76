#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "host/descriptor.h"

namespace piste::host {

// A private file with a session's credentials, for a successor on this host. It is locked for as
// long as its process lives, frozen or not.
class SessionFile {
 public:
  // Makes the folder if need be.
  static absl::StatusOr<std::unique_ptr<SessionFile>> Write(const std::filesystem::path& folder,
                                                            std::string_view servers,
                                                            std::string_view credentials);
  SessionFile(const SessionFile&) = delete;
  SessionFile& operator=(const SessionFile&) = delete;
  // Removes the file.
  ~SessionFile();

 private:
  SessionFile(std::filesystem::path path, Descriptor file);

  std::filesystem::path path_;
  Descriptor file_;
};

// Calls `end` for each session with `servers` whose process is proven dead, and removes its file.
// Stops, and keeps the file, when `end` gives false. Files that prove nothing go when a day old.
void EndSessionsOfTheDead(const std::filesystem::path& folder, std::string_view servers,
                          absl::FunctionRef<bool(const std::string& credentials)> end);

}  // namespace piste::host
