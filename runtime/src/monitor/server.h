#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "monitor/gate.h"
#include "monitor/reception.h"
#include "monitor/row_finder.h"

namespace httplib {
struct Request;
}  // namespace httplib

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
  ~Server();

  // Numeric, with the port that it has got.
  const Address& address() const { return address_; }
  // Frees the port. Any thread may call it.
  void StopListening() { reception_->Close(); }

 private:
  class Protocol;

  Server(const Options& options, Address address, Sources sources);

  absl::Status Listen();
  Response Answer(const httplib::Request& request) const;

  Address address_;
  const Gate gate_;
  const Sources sources_;
  const std::unique_ptr<Protocol> http_;
  std::optional<Reception> reception_;
};

}  // namespace piste::monitor
