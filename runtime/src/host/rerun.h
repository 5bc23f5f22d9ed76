// Running this program anew, just as it was started, as a daemon or a worker. A fork would be
// unsafe, since the program may have threads by now.
#pragma once

#include <absl/status/statusor.h>
#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "host/descriptor.h"

namespace piste::host {

struct Role {
  enum Kind { kOriginal, kDaemon, kWorker };

  Kind kind = kOriginal;
  int32_t worker = 0;
  int32_t workers = 0;
  // As the supervisor has it, since the settings file may have changed.
  bool per_partition = false;
};

// What this process was run for. Programs that it runs in turn do not inherit that.
const Role& OwnRole();

// Tells the process that ran this one how the start went. False if it has been told before, or is
// not there to hear.
bool TellOfStart(const absl::Status& outcome);

// The parent's hold on the new process.
class Rerun {
 public:
  struct End {
    int status = 0;
    int signal = 0;  // If one killed it.

    bool ok() const { return status == 0 && signal == 0; }
    std::string ToString() const;
  };

  // In a session of its own, with no input, and with `output` as its stdout and stderr.
  static absl::StatusOr<Rerun> Daemon(const Descriptor& output);
  // The kernel kills it if the calling thread ends first.
  static absl::StatusOr<Rerun> Worker(int32_t number, int32_t workers, bool per_partition);

  pid_t pid() const { return pid_; }
  // What it has told of its start, once.
  std::optional<absl::Status> TakeStart();
  // Does not wait. Once it has given the end, only TakeStart may follow.
  std::optional<End> Reap() const;
  void Signal(int number) const;

 private:
  Rerun(pid_t pid, Descriptor link) : pid_(pid), link_(std::move(link)) {}
  static absl::StatusOr<Rerun> Spawn(const Role& role, const Descriptor* output);

  pid_t pid_;
  Descriptor link_;
};

}  // namespace piste::host
