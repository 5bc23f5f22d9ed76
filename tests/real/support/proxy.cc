#include "support/proxy.h"

#include <arpa/inet.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <list>
#include <optional>
#include <utility>

#include "support/await.h"

namespace piste::real {
namespace {

constexpr int kPollMs = 10;

sockaddr_in Loopback(uint16_t port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

std::string BigEndian(uint32_t number) {
  number = htonl(number);
  return {reinterpret_cast<const char*>(&number), sizeof(number)};
}

std::optional<std::string> Receive(int socket) {
  uint32_t size = 0;
  if (recv(socket, &size, sizeof(size), MSG_WAITALL) != sizeof(size)) return std::nullopt;
  std::string message(ntohl(size), '\0');
  if (recv(socket, message.data(), message.size(), MSG_WAITALL) != std::ssize(message))
    return std::nullopt;
  return message;
}

bool Send(int socket, const std::string& message) {
  const std::string frame = BigEndian(message.size()) + message;
  return send(socket, frame.data(), frame.size(), MSG_NOSIGNAL) == std::ssize(frame);
}

constexpr char kFetch = 1;
constexpr char kEndTxn = 26;

bool HasApiKey(std::string_view kafka_request, char key) {
  return kafka_request.starts_with(std::string{0, key});
}

}  // namespace

Port::Port() : socket_(::socket(AF_INET, SOCK_STREAM, 0)) {
  sockaddr_in address = Loopback(0);
  socklen_t size = sizeof(address);
  if (bind(socket_, reinterpret_cast<sockaddr*>(&address), size) != 0 ||
      getsockname(socket_, reinterpret_cast<sockaddr*>(&address), &size) != 0) {
    throw std::runtime_error("no loopback port is free");
  }
  number_ = ntohs(address.sin_port);
}

Port::~Port() { close(socket_); }

Proxy::Proxy(const std::string& servers)
    : server_port_(std::stoi(servers.substr(servers.find(':') + 1))) {
  if (!servers.starts_with("127.0.0.1:")) throw std::runtime_error(servers + " is not on loopback");
  listen(port_.socket(), SOMAXCONN);
  acceptor_ = std::jthread([this](const std::stop_token& stop) { Accept(stop); });
}

void Proxy::Trap(Match match, Fate fate) {
  const std::lock_guard lock(mutex_);
  match_ = std::move(match);
  fate_ = fate;
  caught_ = released_ = answered_ = false;
}

void Proxy::AwaitCatch() const {
  Await("the request that is to be trapped", [&] { return caught_.load(); });
}

void Proxy::Deliver() {
  released_ = true;
  Await("the answer to the held request", [&] { return answered_.load(); });
}

void Proxy::Accept(const std::stop_token& stop) {
  std::list<std::jthread> relays;
  while (!stop.stop_requested()) {
    if (pollfd listener{port_.socket(), POLLIN}; poll(&listener, 1, kPollMs) <= 0) continue;
    relays.emplace_back([this, stop, client = accept(port_.socket(), nullptr, nullptr)] {
      const int server = socket(AF_INET, SOCK_STREAM, 0);
      const sockaddr_in address = Loopback(server_port_);
      if (connect(server, reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0)
        Relay(stop, client, server);
      close(server);
      close(client);
    });
  }
}

void Proxy::Relay(const std::stop_token& stop, int client, int server) {
  while (!stop.stop_requested()) {
    std::array<pollfd, 2> ends{{{client, POLLIN}, {server, POLLIN}}};
    poll(ends.data(), ends.size(), kPollMs);
    if (cut_) return;
    if (ends[0].revents != 0 && !ForwardRequest(stop, client, server)) return;
    if (ends[1].revents != 0 && !ForwardReply(server, client)) return;
  }
}

bool Proxy::ForwardRequest(const std::stop_token& stop, int client, int server) {
  const std::optional<std::string> request = Receive(client);
  if (!request) return false;
  if (HasApiKey(*request, kFetch)) std::this_thread::sleep_for(fetch_delay_.load());
  if (!Catches(*request)) return Send(server, *request);

  while (fate_ == Fate::kHold && !released_) {
    if (stop.stop_requested()) return false;
    poll(nullptr, 0, kPollMs);
  }
  const std::optional<std::string> reply = Send(server, *request) ? Receive(server) : std::nullopt;
  answered_ = reply.has_value();
  return fate_ == Fate::kHold && reply && Send(client, *reply);
}

// A Kafka client goes where the broker says that it is, so the proxy puts its own port there.
bool Proxy::ForwardReply(int server, int client) const {
  std::optional<std::string> reply = Receive(server);
  if (!reply) return false;
  const std::string advertised = "127.0.0.1" + BigEndian(server_port_);
  if (const size_t at = reply->find(advertised); at != std::string::npos)
    reply->replace(at, advertised.size(), "127.0.0.1" + BigEndian(port_.number()));
  return Send(client, *reply);
}

bool Proxy::Catches(std::string_view request) {
  const std::lock_guard lock(mutex_);
  if (caught_ || !match_ || !match_(request)) return false;
  caught_ = true;
  return true;
}

bool IsEndTxn(std::string_view kafka_request) { return HasApiKey(kafka_request, kEndTxn); }

}  // namespace piste::real
