// Clients that are slow, idle or too talkative.
#include "monitor/reception.h"

#include <arpa/inet.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/socket.h>

#include <array>
#include <optional>

namespace piste::monitor {
namespace {

using host::Descriptor;

constexpr size_t kLarge = 32 << 20;  // More than a connection's buffers hold.

class Clients : public ::testing::Test {
 protected:
  Clients() {
    Descriptor listener(socket(AF_INET, SOCK_STREAM, 0));
    socklen_t size = sizeof(address_);
    EXPECT_EQ(bind(listener.get(), address(), size), 0);
    getsockname(listener.get(), address(), &size);
    reception_.emplace(std::move(listener), [](const std::string& request) {
      return request.starts_with("large") ? std::string(kLarge, '.') : request;
    });
  }

  sockaddr* address() { return reinterpret_cast<sockaddr*>(&address_); }
  static void Say(const Descriptor& client, const std::string& bytes) {
    EXPECT_EQ(send(client.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL), std::ssize(bytes));
  }
  Descriptor Connect(const std::string& bytes) {
    Descriptor client(socket(AF_INET, SOCK_STREAM, 0));
    EXPECT_EQ(connect(client.get(), address(), sizeof(address_)), 0);
    Say(client, bytes);
    return client;
  }
  static std::string ReadAll(const Descriptor& client) {
    std::string all;
    std::array<char, 1 << 16> bytes{};
    for (ssize_t count = 0; (count = recv(client.get(), bytes.data(), bytes.size(), 0)) > 0;)
      all.append(bytes.data(), count);
    return all;
  }

  sockaddr_in address_{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  std::optional<Reception> reception_;
};

TEST_F(Clients, ThatAreSlowDoNotKeepOthersWaiting) {
  std::list<Descriptor> slow;
  for (int i = 0; i < 200; ++i) slow.push_back(Connect("slow\r\n\r"));
  EXPECT_EQ(ReadAll(Connect("probe\r\n\r\n")), "probe\r\n\r\n");
  EXPECT_EQ(ReadAll(slow.front()), "");
  Say(slow.back(), "\n");
  EXPECT_EQ(ReadAll(slow.back()), "slow\r\n\r\n");
}

TEST_F(Clients, AreNotWaitedForAtTheEnd) {
  const Descriptor silent = Connect("");
  const Descriptor deaf = Connect("large\r\n\r\n");
  EXPECT_EQ(ReadAll(Connect("large\r\n\r\n")).size(), kLarge);
  auto ended = std::async(std::launch::async, [&] { reception_.reset(); });
  // Their own time would run out only later.
  EXPECT_EQ(ended.wait_for(std::chrono::seconds(5)), std::future_status::ready);
  EXPECT_LT(ReadAll(deaf).size(), kLarge);
}

TEST_F(Clients, CannotSendHeadersWithoutEnd) {
  EXPECT_THAT(ReadAll(Connect(std::string(32 << 10, 'x'))), ::testing::StartsWith("HTTP/1.1 431"));
}

}  // namespace
}  // namespace piste::monitor
