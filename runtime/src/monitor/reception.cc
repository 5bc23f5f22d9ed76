#include "monitor/reception.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <utility>
#include <vector>

#include "errors.h"

namespace piste::monitor {
namespace {

using std::chrono::steady_clock;

constexpr size_t kMostVisits = 128;
constexpr size_t kMostAnswers = 64;
constexpr size_t kLongestRequest = 32 << 10;
// For a client to send its request, and again to take the response.
constexpr std::chrono::seconds kPatience(10);
constexpr int kCheckDeadlinesEveryMs = 1000;
constexpr std::chrono::milliseconds kPauseWithoutDescriptors(10);
constexpr std::string_view kTooLong =
    "HTTP/1.1 431 Request Header Fields Too Large\r\nContent-Length: 0\r\n\r\n";

bool MayComeLater() { return errno == EAGAIN || errno == EINTR; }

}  // namespace

Reception::Reception(host::Descriptor listener, Respond respond)
    : listener_(std::move(listener)), respond_(std::move(respond)) {
  fcntl(listener_.get(), F_SETFL, O_NONBLOCK);
  // The library's backlog is 5, and a client beyond it tries again only after a second.
  listen(listener_.get(), SOMAXCONN);
  thread_ = std::jthread([this] { Run(); });
}

// Each poll of the listener then ends with POLLHUP.
void Reception::Close() const { shutdown(listener_.get(), SHUT_RDWR); }

void Reception::Run() {
  while (true) {
    std::vector<pollfd> polled{{listener_.get(), POLLIN, 0}};
    for (const Visit& visit : visits_) polled.push_back({visit.socket.get(), POLLIN, 0});
    poll(polled.data(), polled.size(), kCheckDeadlinesEveryMs);
    if ((polled[0].revents & POLLHUP) != 0) return visits_.clear();

    answers_.remove_if([](const std::future<void>& answer) {
      return answer.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
    auto visit = visits_.begin();
    for (size_t i = 1; i < polled.size(); ++i) {
      const bool stays =
          (polled[i].revents == 0 || Listen(*visit)) && steady_clock::now() < visit->deadline;
      visit = stays ? std::next(visit) : visits_.erase(visit);
    }
    if (polled[0].revents != 0) Admit();
  }
}

void Reception::Admit() {
  host::Descriptor socket(accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (!socket.is_open()) return std::this_thread::sleep_for(kPauseWithoutDescriptors);
  if (visits_.size() == kMostVisits) visits_.pop_front();
  visits_.push_back({std::move(socket), steady_clock::now() + kPatience});
}

bool Reception::Listen(Visit& visit) {
  std::array<char, 4096> bytes{};
  const ssize_t count = recv(visit.socket.get(), bytes.data(), bytes.size(), 0);
  if (count <= 0) return count < 0 && MayComeLater();
  visit.request.append(bytes.data(), count);
  const bool whole = visit.request.find("\r\n\r\n") != std::string::npos;
  if (!whole && visit.request.size() < kLongestRequest) return true;
  if (answers_.size() == kMostAnswers) return false;

  const auto answer = [this, whole](Visit&& moved) {
    const Visit own = std::move(moved);  // So that the connection ends with this call.
    Send(own.socket, whole ? respond_(own.request) : std::string(kTooLong));
  };
  // If there is no thread to be had, the client sees its connection end.
  Guarded([&] {
    answers_.push_back(std::async(std::launch::async, answer, std::move(visit)));
    return absl::OkStatus();
  }).IgnoreError();
  return false;
}

void Reception::Send(const host::Descriptor& socket, std::string_view response) const {
  const auto deadline = steady_clock::now() + kPatience;
  std::array<pollfd, 2> polled{{{listener_.get(), 0, 0}, {socket.get(), POLLOUT, 0}}};
  while (true) {
    const ssize_t count = send(socket.get(), response.data(), response.size(), MSG_NOSIGNAL);
    if (count < 0 && !MayComeLater()) return;
    if (count > 0) response.remove_prefix(count);
    if (response.empty() || polled[0].revents != 0 || steady_clock::now() >= deadline) return;
    poll(polled.data(), polled.size(), kCheckDeadlinesEveryMs);
  }
}

}  // namespace piste::monitor
