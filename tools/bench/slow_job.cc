// The balances job with a handler that takes 10 ms. It stops after `app.calls` of them.

#include <absl/strings/numbers.h>
#include <piste/piste.h>

#include <chrono>
#include <iostream>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <utility>

#include "payments.pb.h"
#include "stopwatch.h"

namespace {

using piste::examples::Balance;
using piste::examples::Payment;

constexpr std::chrono::milliseconds kCall(10);

// Stands for a remote service. A total is read before the wait and written after it, so two calls
// for one key that overlap or change places leave a wrong one.
class SlowBank {
 public:
  SlowBank(piste::App& app, int64_t calls) : app_(app), calls_(calls) {}

  Balance Pay(const std::string& account, int64_t cents) {
    std::unique_lock lock(mutex_);
    if (!stopwatch_) stopwatch_.emplace();
    Balance total = totals_[account];
    lock.unlock();
    std::this_thread::sleep_for(kCall);
    total.set_cents(total.cents() + cents);
    total.set_count(total.count() + 1);
    lock.lock();
    totals_[account] = total;
    if (++finished_ == calls_) {
      stopwatch_->PrintCost(calls_);
      app_.Stop();
    }
    return total;
  }

 private:
  piste::App& app_;
  const int64_t calls_;
  std::mutex mutex_;
  std::map<std::string, Balance> totals_;
  int64_t finished_ = 0;
  std::optional<piste::bench::Stopwatch> stopwatch_;
};

class Teller : public piste::ConcurrentProcessor<Payment> {
 public:
  Teller(SlowBank* bank, piste::Topic<Balance> output) : bank_(bank), output_(std::move(output)) {}

  absl::Status Process(const Payment& payment, piste::Context& context) const override {
    return context.Publish(output_, context.key(),
                           bank_->Pay(std::string(context.key()), payment.cents()));
  }

 private:
  SlowBank* bank_;
  piste::Topic<Balance> output_;
};

}  // namespace

int main(int argc, char** argv) {
  piste::App app("bench", argc, argv);
  int64_t calls = 0;
  if (!absl::SimpleAtoi(app.Setting("calls"), &calls)) {
    std::cerr << "app.calls must be a number\n";
    return 1;
  }
  SlowBank bank(app, calls);
  app.Stream<Teller>("balances", {app.Register<Payment>(app.Setting("input"))}, &bank,
                     app.Register<Balance>(app.Setting("output")));
  return app.Main();
}
