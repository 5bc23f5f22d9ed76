#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "host/descriptor.h"
#include "monitor/gate.h"
#include "monitor/row_finder.h"

struct MHD_Connection;
struct MHD_Daemon;
struct addrinfo;

namespace piste::monitor {

// Serves the pages, on threads of its own.
class Server {
 public:
  struct Sources {
    std::string app;
    const Board& board;
    RowFinder& rows;
    std::function<std::string()> metrics;
  };

  static absl::StatusOr<std::unique_ptr<Server>> Open(const Options& options, Sources sources);

  // Numeric, with the port that it has got.
  const Address& address() const { return address_; }
  // Frees the port. Any thread may call it.
  void StopListening();

 private:
  struct Stop {
    // Waits for the calls of Answer, but for no client.
    void operator()(MHD_Daemon* daemon) const;
  };

  Server(const Options& options, Address address, Sources sources);

  absl::Status Listen(const addrinfo& where);
  Response Answer(MHD_Connection* request, std::string_view method, std::string_view path) const;

  Address address_;
  const Gate gate_;
  const Sources sources_;
  std::once_flag stopped_listening_;
  // Ours once the daemon has given it up, but not to be closed before the daemon's end.
  std::optional<host::Descriptor> listener_;
  std::unique_ptr<MHD_Daemon, Stop> daemon_;
};

}  // namespace piste::monitor
