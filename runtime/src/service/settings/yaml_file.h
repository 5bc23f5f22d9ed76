// Reading a YAML file as dotted keys and their values. No error quotes the file, which may hold
// secrets.
#pragma once

#include <absl/status/statusor.h>

#include <map>
#include <string>
#include <vector>

namespace piste::service {

struct FileEntry {
  std::string key;    // The keys of the maps that it is in, joined by dots.
  std::string value;  // A list's items are joined by commas.
  std::string place;  // FILE:LINE
};

struct FileSections {
  std::vector<FileEntry> shared;
  // What stands under "environments".
  std::map<std::string, std::vector<FileEntry>> environments;
};

// An entry overrides those before it.
absl::StatusOr<FileSections> ReadYamlFile(const std::string& path);

}  // namespace piste::service
