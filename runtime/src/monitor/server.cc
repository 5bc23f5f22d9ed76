#include "monitor/server.h"

#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <httplib.h>
#include <netdb.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>
#include <utility>
#include <vector>

#include "errors.h"
#include "monitor/page_files.h"

namespace piste::monitor {
namespace {

constexpr std::pair<const char*, const char*> kHeaders[] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; "
     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
     "require-trusted-types-for 'script'"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"X-Content-Type-Options", "nosniff"},
    {"Referrer-Policy", "no-referrer"},
    {"Cache-Control", "no-store"}};

struct File {
  std::string_view path;
  const char* type;
  std::string_view text;
};
constexpr File kFiles[] = {{"/", "text/html; charset=utf-8", kIndexHtml},
                           {"/status.css", "text/css; charset=utf-8", kStatusCss},
                           {"/status.js", "text/javascript; charset=utf-8", kStatusJs},
                           {"/icon.svg", "image/svg+xml", kIconSvg}};

// Once, so that the address that is judged is the one that is bound.
absl::StatusOr<std::string> Resolve(const std::string& host) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* first = nullptr;
  int error = getaddrinfo(host.c_str(), nullptr, &hints, &first);
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> found(first, freeaddrinfo);
  std::array<char, NI_MAXHOST> numeric{};
  if (error == 0) {
    error = getnameinfo(found->ai_addr, found->ai_addrlen, numeric.data(), numeric.size(), nullptr,
                        0, NI_NUMERICHOST);
  }
  if (error == 0) return numeric.data();
  return absl::InvalidArgumentError(
      fmt::format("--http cannot use the host {}: {}", host, gai_strerror(error)));
}

// The library's default, SO_REUSEPORT, would let two processes take turns on one port.
void PrepareSocket(int socket) {
  const int yes = 1;
  setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
  fcntl(socket, F_SETFD, FD_CLOEXEC);
}

// The library would take only what follows the last =, and so look up another key.
bool HasBareEquals(const std::string& target) {
  const std::vector<std::string> parameters = absl::StrSplit(target, absl::ByAnyChar("?&"));
  return std::ranges::any_of(parameters, [](const std::string& parameter) {
    return parameter.starts_with("key=") && std::ranges::count(parameter, '=') > 1;
  });
}

void Send(Response answer, httplib::Response& response) {
  response.status = answer.status;
  for (const auto& [name, value] : kHeaders) response.set_header(name, value);
  if (answer.status == 401) response.set_header("WWW-Authenticate", "Bearer");
  if (answer.status == 405) response.set_header("Allow", "GET, HEAD");
  response.set_header("Content-Type", answer.type);
  response.body = std::move(answer.body);
}

}  // namespace

// The library binds the port, reads requests and writes responses. Reception moves the bytes.
class Server::Protocol : public httplib::Server {
 public:
  host::Descriptor TakeListener() { return host::Descriptor(svr_sock_.exchange(-1)); }

  std::string Respond(const std::string& request) {
    httplib::detail::BufferStream stream;
    stream.write(request.data(), request.size());
    Process(*this, stream);
    return stream.get_buffer().substr(request.size());
  }

 private:
  // Later versions of the library also take the addresses of both ends.
  static void Process(auto& self, httplib::Stream& stream) {
    bool closed = false;
    if constexpr (requires { self.process_request(stream, true, closed, nullptr); }) {
      self.process_request(stream, /*close_connection=*/true, closed, nullptr);
    } else {
      self.process_request(stream, "", 0, "", 0, /*close_connection=*/true, closed, nullptr);
    }
  }
};

absl::StatusOr<std::unique_ptr<Server>> Server::Open(const Options& options, Sources sources) {
  PISTE_RETURN_IF_ERROR(CheckAddress(options.address));
  const Address wanted = *ParseAddress(options.address);
  const absl::StatusOr<std::string> host = Resolve(wanted.host);
  if (!host.ok()) return host.status();
  std::unique_ptr<Server> server(new Server(options, {*host, wanted.port}, std::move(sources)));
  PISTE_RETURN_IF_ERROR(server->Listen());
  return server;
}

Server::Server(const Options& options, Address address, Sources sources)
    : address_(std::move(address)),
      gate_(options, IsLoopback(address_.host)),
      sources_(std::move(sources)),
      http_(std::make_unique<Protocol>()) {
  http_->set_socket_options(PrepareSocket);
  // Before routing, so that no body is read.
  http_->set_pre_routing_handler([this](const httplib::Request& request, httplib::Response& out) {
    // The library would send a copy of the answer for each range, and would give a browser
    // Brotli at its slowest, each second.
    auto& plain = const_cast<httplib::Request&>(request);
    plain.ranges.clear();
    plain.headers.erase("Accept-Encoding");
    Send(Answer(request), out);
    return httplib::Server::HandlerResponse::Handled;
  });
}

Server::~Server() = default;

absl::Status Server::Listen() {
  const int port = address_.port == 0 ? http_->bind_to_any_port(address_.host)
                   : http_->bind_to_port(address_.host, address_.port) ? address_.port
                                                                       : -1;
  if (port < 0) {
    const std::string cause = std::generic_category().message(errno);
    return absl::FailedPreconditionError(fmt::format(
        "cannot serve HTTP on {}: {}. Give --http another address, or the port 0 for any free one",
        address_.ToString(), cause));
  }
  address_.port = port;
  reception_.emplace(http_->TakeListener(), std::bind_front(&Protocol::Respond, http_.get()));
  return absl::OkStatus();
}

Response Server::Answer(const httplib::Request& request) const {
  if (auto refusal = gate_.CheckHost(request.get_header_value("Host"))) return *refusal;
  if (request.method != "GET" && request.method != "HEAD")
    return Refusal(405, "this server is read-only");
  const std::optional<Response> distrust = gate_.CheckTrust(
      request.get_header_value("Authorization"), request.get_header_value("Sec-Fetch-Site"));

  const std::string& path = request.path;
  if (path == "/state") {
    if (distrust) return *distrust;
    if (HasBareEquals(request.target)) return Refusal(400, "write a = in a key as %3D");
    return sources_.rows.Find(request.params);
  }
  if (path == "/status") return StatusResponse(sources_.app, sources_.board, !distrust);
  if (path == "/healthz" || path == "/readyz") {
    return ProbeResponse(path == "/healthz" ? Probe::kAlive : Probe::kReady,
                         sources_.board.TakePicture(), !distrust);
  }
  if (path == "/metrics")
    return {200, sources_.metrics(), "text/plain; version=0.0.4; charset=utf-8"};
  for (const File& file : kFiles) {
    if (path == file.path) return {200, std::string(file.text), file.type};
  }
  return Refusal(404, "the pages are /, /status, /metrics, /healthz, /readyz and /state");
}

}  // namespace piste::monitor
