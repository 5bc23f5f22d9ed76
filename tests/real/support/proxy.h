#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

namespace piste::real {

// A loopback port of the test's own. Until something listens on it, it refuses connections.
class Port {
 public:
  Port();
  Port(const Port&) = delete;
  Port& operator=(const Port&) = delete;
  ~Port();

  int socket() const { return socket_; }
  uint16_t number() const { return number_; }
  std::string address() const { return "127.0.0.1:" + std::to_string(number_); }

 private:
  int socket_;
  uint16_t number_;
};

// Stands between a client and one Kafka or ZooKeeper server on loopback, to break chosen requests.
// Both protocols put a 4-byte length before each message.
class Proxy {
 public:
  enum class Fate {
    kLoseReply,  // The server acts on the request, and the connection breaks before its reply.
    kHold,       // The request stays in the network until Deliver, even if its sender goes.
  };
  // It sees the request without its length.
  using Match = std::function<bool(std::string_view)>;

  // Of several servers, it takes the first.
  explicit Proxy(const std::string& servers);

  std::string address() const { return port_.address(); }

  // Catches the next request that matches.
  void Trap(Match match, Fate fate);
  void AwaitCatch() const;
  // Sends the held request on, and waits for the server's answer.
  void Deliver();
  // Makes each Kafka fetch take this much longer, as on a slow link.
  void SlowFetches(std::chrono::milliseconds delay) { fetch_delay_ = delay; }
  // While it is cut, all connections break.
  void Cut(bool cut) { cut_ = cut; }

 private:
  void Accept(const std::stop_token& stop);
  void Relay(const std::stop_token& stop, int client, int server);
  bool ForwardRequest(const std::stop_token& stop, int client, int server);
  bool ForwardReply(int server, int client) const;
  bool Catches(std::string_view request);

  const Port port_;
  const uint16_t server_port_;
  std::mutex mutex_;
  Match match_;
  std::atomic<Fate> fate_ = Fate::kLoseReply;
  std::atomic<bool> caught_ = false;
  std::atomic<bool> released_ = false;
  std::atomic<bool> answered_ = false;
  std::atomic<bool> cut_ = false;
  std::atomic<std::chrono::milliseconds> fetch_delay_ = std::chrono::milliseconds(0);
  std::jthread acceptor_;
};

bool IsEndTxn(std::string_view kafka_request);

}  // namespace piste::real
