// The balances job on piste, with nothing but what a user gets by default.

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <piste/piste.h>

#include <iostream>
#include <optional>
#include <random>
#include <string>
#include <utility>

#include "customers.pb.h"
#include "payments.pb.h"

namespace {

using piste::bench::Customer;
using piste::examples::Balance;
using piste::examples::Payment;
using Output = std::optional<piste::Topic<Balance>>;

class Balances : public piste::StreamProcessor<Payment> {
 public:
  explicit Balances(Output output) : output_(std::move(output)) {}

  absl::Status Process(const Payment& payment, piste::Context& context) override {
    Balance* total = totals_.Mutable(context.key());
    total->set_cents(total->cents() + payment.cents());
    total->set_count(total->count() + 1);
    return output_ ? context.Publish(*output_, context.key(), *total) : absl::OkStatus();
  }

 private:
  piste::Table<Balance> totals_{this, "totals"};
  Output output_;
};

// The same totals in large rows, with no output.
class Customers : public piste::StreamProcessor<Payment> {
 public:
  explicit Customers(size_t profile_bytes) : profile_bytes_(profile_bytes) {}

  absl::Status Process(const Payment& payment, piste::Context& context) override {
    Customer* customer = totals_.Mutable(context.key());
    while (customer->profile().size() < profile_bytes_) {
      absl::StrAppend(customer->mutable_profile(), absl::Hex(random_(), absl::kZeroPad16));
    }
    customer->set_cents(customer->cents() + payment.cents());
    customer->set_count(customer->count() + 1);
    return absl::OkStatus();
  }

 private:
  piste::Table<Customer> totals_{this, "totals"};
  size_t profile_bytes_;
  std::mt19937_64 random_{std::random_device()()};
};

}  // namespace

int main(int argc, char** argv) {
  piste::App app("bench", argc, argv);
  const piste::Format format = app.Setting("format") == "json" ? piste::Json() : piste::Raw();
  auto payments = app.Register<Payment>(app.Setting("input", "payments"), format);
  const std::string output = app.Setting("output", "");
  Output balances;
  if (!output.empty()) balances.emplace(app.Register<Balance>(output, format));
  size_t profile_bytes = 0;
  if (!absl::SimpleAtoi(app.Setting("profile_bytes", "0"), &profile_bytes)) {
    std::cerr << "app.profile_bytes must be a number\n";
    return 1;
  }
  if (profile_bytes > 0) {
    app.Stream<Customers>("balances", {payments}, profile_bytes);
  } else {
    app.Stream<Balances>("balances", {payments}, balances);
  }
  return app.Main();
}
