#pragma once

#include <chrono>
#include <functional>
#include <future>
#include <list>
#include <string>
#include <string_view>
#include <thread>

#include "host/descriptor.h"

namespace piste::monitor {

// Takes connections, and gives one a thread only once its request has all come. cpp-httplib would
// give it one at once, read headers without end, and wait for all that when it stops. So a few slow
// clients could fail the probes and hold up the exit.
class Reception {
 public:
  // From the bytes of a request without its body, to those of the response.
  using Respond = std::function<std::string(const std::string& request)>;

  Reception(host::Descriptor listener, Respond respond);
  // Waits for the calls of `respond`, but for no client.
  ~Reception() { Close(); }

  // Frees the port. Any thread may call it.
  void Close() const;

 private:
  struct Visit {
    host::Descriptor socket;
    std::chrono::steady_clock::time_point deadline;
    std::string request;
  };

  void Run();
  void Admit();
  // Gives whether more is to come.
  bool Listen(Visit& visit);
  void Send(const host::Descriptor& socket, std::string_view response) const;

  const host::Descriptor listener_;
  const Respond respond_;
  std::list<Visit> visits_;  // The oldest first.
  std::list<std::future<void>> answers_;
  std::jthread thread_;
};

}  // namespace piste::monitor
