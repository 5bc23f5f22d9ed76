// The server's port, and clients that are slow, idle or too talkative.
#include "monitor/server.h"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <netdb.h>

#include <array>
#include <future>
#include <list>

namespace piste::monitor {
namespace {

using host::Descriptor;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::StartsWith;

constexpr size_t kLarge = 32 << 20;  // More than a connection's buffers hold.

// Without the empty line that ends it.
std::string Head(const std::string& path, const char* method = "GET") {
  return fmt::format("{} {} HTTP/1.1\r\nHost: localhost\r\n", method, path);
}

class Clients : public ::testing::Test {
 protected:
  absl::StatusOr<std::unique_ptr<Server>> Open(const std::string& address) {
    Options options;
    options.address = address;
    return Server::Open(options, {"app", board_, rows_, [this] { return metrics_(); }});
  }

  static void Say(const Descriptor& client, const std::string& bytes) {
    EXPECT_EQ(send(client.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL), std::ssize(bytes));
  }
  Descriptor Connect(const std::string& bytes) const {
    const Address& address = server_->address();
    addrinfo* found = nullptr;
    if (getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), nullptr, &found) !=
        0)
      throw std::runtime_error("no such address");
    Descriptor client(socket(found->ai_family, SOCK_STREAM, 0));
    EXPECT_EQ(connect(client.get(), found->ai_addr, found->ai_addrlen), 0);
    freeaddrinfo(found);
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
  std::string Ask(const std::string& head) const { return ReadAll(Connect(head + "\r\n")); }

  Board board_{Options().stuck_after};
  RowFinder rows_{board_, kafka::Partitioner::kMurmur2};
  std::function<std::string()> metrics_ = [] { return std::string(kLarge, '.'); };
  std::unique_ptr<Server> server_ = Open("0").value();
};

TEST_F(Clients, ThatAreSlowDoNotKeepOthersWaiting) {
  std::list<Descriptor> slow;
  for (int i = 0; i < 200; ++i) slow.push_back(Connect(Head("/")));
  EXPECT_THAT(Ask(Head("/")), StartsWith("HTTP/1.1 200"));
  Say(slow.back(), "\r\n");
  EXPECT_THAT(ReadAll(slow.back()), StartsWith("HTTP/1.1 200"));
}

TEST_F(Clients, AreNotWaitedForAtTheEnd) {
  const Descriptor silent = Connect("");
  const Descriptor deaf = Connect(Head("/metrics") + "\r\n");
  Connect(Head("/metrics") + "\r\n");  // One that hangs up must raise no SIGPIPE.
  EXPECT_GT(Ask(Head("/metrics")).size(), kLarge);
  auto ended = std::async(std::launch::async, [&] { server_.reset(); });
  // Their own time would run out only later.
  EXPECT_EQ(ended.wait_for(std::chrono::seconds(5)), std::future_status::ready);
  EXPECT_LT(ReadAll(deaf).size(), kLarge);
}

TEST_F(Clients, CannotSendHeadersWithoutEnd) {
  const auto padded = [](size_t size) {
    return fmt::format("{}Padding: {}\r\n", Head("/"), std::string(size, 'x'));
  };
  EXPECT_THAT(Ask(padded(28 << 10)), StartsWith("HTTP/1.1 200"));
  EXPECT_THAT(Ask(padded(32 << 10)), StartsWith("HTTP/1.1 431"));
}

TEST_F(Clients, NeitherSendNorGetABodyInVain) {
  EXPECT_THAT(Ask(Head("/", "POST") + "Content-Length: 1000\r\n"), StartsWith("HTTP/1.1 405"));
  EXPECT_THAT(Ask(Head("/", "HEAD")), EndsWith("\r\n\r\n"));
}

TEST_F(Clients, AreToldOfAnException) {
  metrics_ = []() -> std::string { throw std::runtime_error("a user's collector"); };
  EXPECT_THAT(Ask(Head("/metrics")), StartsWith("HTTP/1.1 500"));
}

TEST_F(Clients, MayUseIpv6) {
  server_ = Open("[::1]:0").value();
  EXPECT_THAT(Ask(Head("/")), StartsWith("HTTP/1.1 200"));
}

TEST_F(Clients, ThatAwaitAnAnswerDoNotHoldThePort) {
  std::promise<void> asked;
  std::promise<std::string> answer;
  metrics_ = [&] { return asked.set_value(), answer.get_future().get(); };
  const Descriptor waiting = Connect(Head("/metrics") + "\r\n");
  asked.get_future().wait();
  const std::string address = server_->address().ToString();
  EXPECT_THAT(Open(address).status().ToString(), HasSubstr(address + ": Address already in use"));
  server_->StopListening();
  server_->StopListening();
  EXPECT_TRUE(Open(address).ok());
  answer.set_value("late");
  EXPECT_THAT(ReadAll(waiting), EndsWith("late"));
}

}  // namespace
}  // namespace piste::monitor
