#include "monitor/server.h"

#include <microhttpd.h>
#include <netdb.h>

#include <array>
#include <cerrno>
#include <system_error>
#include <utility>

#include "errors.h"
#include "monitor/page_files.h"

namespace piste::monitor {
namespace {

constexpr unsigned kMostConnections = 512;
constexpr unsigned kMostIdleSeconds = 10;
constexpr size_t kLongestRequest = 32 << 10;

constexpr std::pair<const char*, const char*> kHeaders[] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; "
     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
     "require-trusted-types-for 'script'"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"X-Content-Type-Options", "nosniff"},
    {"Referrer-Policy", "no-referrer"},
    {"Cache-Control", "no-store"},
    {"Connection", "close"}};

struct File {
  std::string_view path;
  const char* type;
  std::string_view text;
};
constexpr File kFiles[] = {{"/", "text/html; charset=utf-8", kIndexHtml},
                           {"/status.css", "text/css; charset=utf-8", kStatusCss},
                           {"/status.js", "text/javascript; charset=utf-8", kStatusJs},
                           {"/icon.svg", "image/svg+xml", kIconSvg}};

absl::Status UnusableHost(const std::string& host, int error) {
  return absl::InvalidArgumentError(
      fmt::format("--http cannot use the host {}: {}", host, gai_strerror(error)));
}

std::string HeaderOf(MHD_Connection* request, const char* name) {
  const char* value = MHD_lookup_connection_value(request, MHD_HEADER_KIND, name);
  return value != nullptr ? value : "";
}

Parameters ParametersOf(MHD_Connection* request) {
  const auto add = [](void* all, MHD_ValueKind, const char* name, size_t name_size,
                      const char* value, size_t value_size) {
    if (name_size + value_size > 0) {
      static_cast<Parameters*>(all)->emplace(std::string_view(name, name_size),
                                             std::string_view(value, value_size));
    }
    return MHD_YES;
  };
  Parameters parameters;
  MHD_get_connection_values_n(request, MHD_GET_ARGUMENT_KIND, add, &parameters);
  return parameters;
}

MHD_Result Send(Response answer, MHD_Connection* request) {
  const std::unique_ptr<MHD_Response, void (*)(MHD_Response*)> response(
      MHD_create_response_from_buffer(answer.body.size(), answer.body.data(),
                                      MHD_RESPMEM_MUST_COPY),
      MHD_destroy_response);
  if (response == nullptr) return MHD_NO;
  const auto add_header = std::bind_front(MHD_add_response_header, response.get());
  for (const auto& [name, value] : kHeaders) add_header(name, value);
  if (answer.status == 401) add_header("WWW-Authenticate", "Bearer");
  if (answer.status == 405) add_header("Allow", "GET, HEAD");
  add_header("Content-Type", answer.type);
  return MHD_queue_response(request, answer.status, response.get());
}

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::Open(const Options& options, Sources sources) {
  PISTE_RETURN_IF_ERROR(CheckAddress(options.address));
  const Address wanted = *ParseAddress(options.address);
  // Resolved once, so that the address that is judged is the one that is bound.
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* first = nullptr;
  int error = getaddrinfo(wanted.host.c_str(), std::to_string(wanted.port).c_str(), &hints, &first);
  if (error != 0) return UnusableHost(wanted.host, error);
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> found(first, freeaddrinfo);
  std::array<char, NI_MAXHOST> host{};
  error = getnameinfo(found->ai_addr, found->ai_addrlen, host.data(), host.size(), nullptr, 0,
                      NI_NUMERICHOST);
  if (error != 0) return UnusableHost(wanted.host, error);

  std::unique_ptr<Server> server(
      new Server(options, {host.data(), wanted.port}, std::move(sources)));
  PISTE_RETURN_IF_ERROR(server->Listen(*found));
  return server;
}

Server::Server(const Options& options, Address address, Sources sources)
    : address_(std::move(address)),
      gate_(options, IsLoopback(address_.host)),
      sources_(std::move(sources)) {}

absl::Status Server::Listen(const addrinfo& where) {
  // It answers at its first call, which follows the headers, so no body is read.
  const MHD_AccessHandlerCallback handle = [](void* self, MHD_Connection* request, const char* path,
                                              const char* method, auto...) {
    MHD_Result result = MHD_NO;
    const absl::Status answered = Guarded([&] {
      result = Send(static_cast<const Server*>(self)->Answer(request, method, path), request);
    });
    return answered.ok() ? result : Send({.status = 500}, request);
  };
  // With a thread for each connection, a look-up that waits holds up no probe.
  unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC;
  if (where.ai_family == AF_INET6) flags |= MHD_USE_DUAL_STACK;
  // clang-format off
  daemon_.reset(MHD_start_daemon(flags, address_.port, nullptr, nullptr, handle, this,
                                 MHD_OPTION_SOCK_ADDR, where.ai_addr,
                                 MHD_OPTION_LISTEN_BACKLOG_SIZE, kMostConnections,
                                 MHD_OPTION_CONNECTION_LIMIT, kMostConnections,
                                 MHD_OPTION_CONNECTION_TIMEOUT, kMostIdleSeconds,
                                 MHD_OPTION_CONNECTION_MEMORY_LIMIT, kLongestRequest,
                                 MHD_OPTION_END));
  // clang-format on
  if (daemon_ == nullptr) {
    const std::string cause = std::generic_category().message(errno);
    return absl::FailedPreconditionError(fmt::format(
        "cannot serve HTTP on {}: {}. Give --http another address, or the port 0 for any free one",
        address_.ToString(), cause));
  }
  address_.port = MHD_get_daemon_info(daemon_.get(), MHD_DAEMON_INFO_BIND_PORT)->port;
  return absl::OkStatus();
}

void Server::StopListening() {
  std::call_once(stopped_listening_, [this] {
    shutdown(listener_.emplace(MHD_quiesce_daemon(daemon_.get())).get(), SHUT_RDWR);
  });
}

void Server::Stop::operator()(MHD_Daemon* daemon) const { MHD_stop_daemon(daemon); }

Response Server::Answer(MHD_Connection* request, std::string_view method,
                        std::string_view path) const {
  if (auto refusal = gate_.CheckHost(HeaderOf(request, "Host"))) return *refusal;
  if (method != "GET" && method != "HEAD") return Refusal(405, "this server is read-only");
  const std::optional<Response> distrust =
      gate_.CheckTrust(HeaderOf(request, "Authorization"), HeaderOf(request, "Sec-Fetch-Site"));

  if (path == "/state") return distrust ? *distrust : sources_.rows.Find(ParametersOf(request));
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
