// A pid file counts only while its process holds a lock on it. The number in it is for people and
// other tools: piste asks the kernel who holds the lock.
#pragma once

#include <absl/status/statusor.h>
#include <sys/types.h>

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "host/descriptor.h"

namespace piste::host {

// Closing any descriptor of the file gives up the lock, so its process must not open it otherwise.
class PidFile {
 public:
  // Takes over a stale one, but overwrites nothing except a number.
  static absl::StatusOr<std::unique_ptr<PidFile>> Take(const std::string& path);
  PidFile(const PidFile&) = delete;
  PidFile& operator=(const PidFile&) = delete;
  // Removes the file, unless another has taken its place.
  ~PidFile();

 private:
  PidFile(std::string path, Descriptor file) : path_(std::move(path)), file_(std::move(file)) {}

  const std::string path_;
  const Descriptor file_;
};

// The process that held a pid file when it was found, and never a later one with its number.
class PidFileHolder {
 public:
  // Gives nothing if the file is missing or stale.
  static absl::StatusOr<std::optional<PidFileHolder>> Find(const std::string& path);

  pid_t pid() const { return pid_; }
  absl::Status Signal(int number) const;
  bool AwaitEnd(std::chrono::steady_clock::duration patience) const;

 private:
  PidFileHolder(pid_t pid, Descriptor process) : pid_(pid), process_(std::move(process)) {}

  pid_t pid_;
  Descriptor process_;
};

}  // namespace piste::host
