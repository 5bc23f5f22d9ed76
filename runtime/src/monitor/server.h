#pragma once

#include <absl/status/statusor.h>

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <thread>

#include "monitor/gate.h"
#include "monitor/row_finder.h"

namespace httplib {
class Server;
struct Request;
}  // namespace httplib

namespace piste::monitor {

// Serves the pages, on threads of its own. Its destructor waits for the requests under way.
class Server {
 public:
  struct Sources {
    std::string app;
    const Board& board;
    RowFinder& rows;
    std::function<std::string()> metrics;
  };

  static absl::StatusOr<std::unique_ptr<Server>> Open(const Options& options, Sources sources);
  ~Server();

  // Numeric, with the port that it has got.
  const Address& address() const { return address_; }
  // Frees the port. Any thread may call it.
  void StopListening();

 private:
  Server(const Options& options, Address address, Sources sources);

  absl::Status Listen();
  Response Answer(const httplib::Request& request) const;

  Address address_;
  const Gate gate_;
  const Sources sources_;
  const std::unique_ptr<httplib::Server> http_;
  std::atomic<bool> ended_ = false;
  std::atomic<bool> stopped_ = false;
  std::jthread thread_;
};

}  // namespace piste::monitor
