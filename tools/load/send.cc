#include "load/send.h"

#include <algorithm>
#include <atomic>
#include <csignal>
#include <future>
#include <mutex>
#include <stdexcept>
#include <thread>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "payments.pb.h"

namespace load {
namespace {

using piste::examples::Balance;
using piste::examples::Payment;

std::atomic<bool> stop_sending = false;

// Sleeps until record `index` is due. Records fall due together, once a millisecond.
void Pace(Clock::time_point start, int64_t index, int64_t rate) {
  std::this_thread::sleep_until(start + std::chrono::milliseconds(index * 1000 / rate));
}

int64_t SendEach(const std::string& topic, const Traffic& traffic, int linger_ms,
                 absl::FunctionRef<void(const Payment&)> before_send) {
  Writer writer(
      {{"linger.ms", absl::StrCat(linger_ms)}, {"compression.type", traffic.compression}});
  const TopicHandle destination = writer.Open(topic);
  PaymentSource source(traffic);
  const auto start = Clock::now();
  int64_t sent = 0;
  for (; sent < traffic.count && !stop_sending; ++sent) {
    if (traffic.rate > 0) Pace(start, sent, traffic.rate);
    const Payment& payment = source.Next();
    const std::string& value = source.Value();
    before_send(payment);
    if (traffic.format == Format::kEvent) {
      writer.WriteWithHeaders(destination, source.key(), value, {{"event.name", "paid"}});
    } else {
      writer.Write(destination, source.key(), value);
    }
  }
  writer.Flush();
  return sent;
}

// Pairs balances with payments: an account's balance with count N answers its Nth payment.
class Stopwatch {
 public:
  explicit Stopwatch(int64_t warm_up) : warm_up_(warm_up) {}

  void Start(const std::string& account) {
    const std::lock_guard lock(mutex_);
    sent_[account].push_back({Clock::now(), started_++ >= warm_up_});
  }

  void Stop(const Record& record) {
    const auto now = Clock::now();
    const std::string_view value = record.value.value_or("");
    const bool decoded = balance_.ParseFromArray(value.data(), static_cast<int>(value.size()));
    const std::lock_guard lock(mutex_);
    const std::vector<Sent>& payments = sent_[std::string(record.key)];
    if (!decoded || balance_.count() < 1 || balance_.count() > std::ssize(payments)) {
      throw std::runtime_error("an output answers no payment; both topics must start empty");
    }
    const Sent& payment = payments[balance_.count() - 1];
    if (payment.counted) delays_.emplace_back(now - payment.time);
  }

  Latency Summarize() {
    if (delays_.empty()) throw std::runtime_error("no payment came after the warm-up");
    std::sort(delays_.begin(), delays_.end());
    return {delays_[delays_.size() / 2], delays_[delays_.size() * 99 / 100], delays_.back()};
  }

 private:
  struct Sent {
    Clock::time_point time;
    bool counted;
  };

  const int64_t warm_up_;
  Balance balance_;
  std::vector<Seconds> delays_;

  std::mutex mutex_;  // Guards what follows, which the sending thread writes.
  int64_t started_ = 0;
  absl::flat_hash_map<std::string, std::vector<Sent>> sent_;
};

}  // namespace

int64_t Send(const std::string& topic, const Traffic& traffic) {
  for (const int signal : {SIGTERM, SIGINT}) std::signal(signal, [](int) { stop_sending = true; });
  return SendEach(topic, traffic, traffic.rate > 0 ? 5 : 50, [](const Payment&) {});
}

Latency MeasureLatency(const std::string& input, const std::string& output, const Traffic& traffic,
                       int64_t warm_up, Seconds patience) {
  Stopwatch stopwatch(warm_up);
  Reader reader(output);
  auto sending = std::async(std::launch::async, [&] {
    SendEach(input, traffic, 1,
             [&](const Payment& payment) { stopwatch.Start(payment.account()); });
  });
  try {
    auto last_output = Clock::now();
    for (int64_t received = 0; received < traffic.count;) {
      const int records = reader.Poll([&](const Record& record) { stopwatch.Stop(record); });
      received += records;
      if (records > 0) last_output = Clock::now();
      if (Clock::now() - last_output > patience) {
        throw std::runtime_error(
            absl::StrCat("timed out after ", received, " of ", traffic.count, " outputs"));
      }
    }
  } catch (...) {
    stop_sending = true;
    sending.get();  // If the sender failed, that is the cause to report.
    throw;
  }
  sending.get();
  return stopwatch.Summarize();
}

}  // namespace load
