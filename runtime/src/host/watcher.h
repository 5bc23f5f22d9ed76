#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <string>
#include <string_view>

namespace piste::host {

// A small process that outlives ours, to end our session with the servers. It is our own
// executable, run anew and stopped short of main() by Serve.
//
// It waits for a robust mutex that we hold. The kernel frees that when the holding thread dies,
// even by exec, and before it clears away a large process's memory. A frozen thread keeps it, and a
// forked child never has it. So one thread must start and destroy a Watcher.
class Watcher {
 public:
  using EndSession = void (*)(const std::string& servers, const std::string& credentials);

  // `kind` names the back end, which must call Serve with it.
  static absl::StatusOr<std::unique_ptr<Watcher>> Start(std::string_view kind,
                                                        std::string_view servers);
  // For a function that is marked [[gnu::constructor(101)]], which runs before the program's static
  // objects are made. Returns only if this process is no watcher of that kind. `end` gets a few
  // seconds.
  static void Serve(std::string_view kind, EndSession end);

  Watcher(const Watcher&) = delete;
  Watcher& operator=(const Watcher&) = delete;
  // The watcher acts as it would on our death.
  ~Watcher();

  // Names the session to end, in at most 256 bytes. With none, the watcher will just exit.
  void Entrust(std::string_view credentials);

 private:
  struct Shared;

  explicit Watcher(Shared* shared) : shared_(shared) {}
  static Shared* Map(int file);

  Shared* shared_;
};

}  // namespace piste::host
