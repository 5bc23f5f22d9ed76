// The balances job on piste, with nothing but what a user gets by default.

#include <absl/strings/numbers.h>
#include <piste/piste.h>

#include <iostream>
#include <map>
#include <optional>
#include <random>
#include <string>
#include <utility>

#include "baskets.pb.h"
#include "customers.pb.h"
#include "payments.pb.h"
#include "profile.h"

namespace {

using piste::bench::Basket;
using piste::bench::Customer;
using piste::examples::Balance;
using piste::examples::Payment;
using Paid = piste::Event<"paid", Payment>;
using Changed = piste::Event<"changed", Balance>;
using Output = std::optional<piste::Topic<Balance>>;

template <class Total>
const Total& Add(int64_t cents, Total& total) {
  total.set_cents(total.cents() + cents);
  total.set_count(total.count() + 1);
  return total;
}

template <class Input>
class Balances : public piste::StreamProcessor<Input> {
 public:
  explicit Balances(Output output) : output_(std::move(output)) {}

  absl::Status Process(const Input& payment, piste::Context& context) override {
    const Balance& total = Add(payment.cents(), *totals_.Mutable(context.key()));
    return output_ ? context.Publish(*output_, context.key(), total) : absl::OkStatus();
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
    piste::bench::FillProfile(*customer->mutable_profile(), profile_bytes_, random_);
    Add(payment.cents(), *customer);
    return absl::OkStatus();
  }

 private:
  piste::Table<Customer> totals_{this, "totals"};
  size_t profile_bytes_;
  std::mt19937_64 random_{std::random_device()()};
};

// The same totals, from one named event to another.
class Announcer : public piste::StreamProcessor<Paid> {
 public:
  explicit Announcer(piste::EventTopic<Changed> output) : output_(std::move(output)) {}

  absl::Status Process(const Paid& paid, piste::Context& context) override {
    const Balance& total = Add(paid.data.cents(), *totals_.Mutable(context.key()));
    return context.Publish(output_, context.key(), Changed{total});
  }

 private:
  piste::Table<Balance> totals_{this, "totals"};
  piste::EventTopic<Changed> output_;
};

template <class Input>
void WireBalances(piste::App& app, const std::string& input, const std::string& output,
                  const piste::Format& format) {
  const auto payments = app.Register<Input>(input, format);
  Output balances;
  if (!output.empty()) balances.emplace(app.Register<Balance>(output, format));
  app.Stream<Balances<Input>>("balances", {payments}, balances);
}

}  // namespace

int main(int argc, char** argv) {
  piste::App app("bench", argc, argv);
  const std::map<std::string, piste::Format> formats{{"", piste::Raw()},
                                                     {"framed", piste::Protobuf().Framed()},
                                                     {"json", piste::Json()},
                                                     {"avro", piste::Avro()}};
  const std::string format = app.Setting("format");
  const std::string input = app.Setting("input", "payments");
  const std::string output = app.Setting("output", "");
  size_t profile_bytes = 0;
  if (!absl::SimpleAtoi(app.Setting("profile_bytes", "0"), &profile_bytes)) {
    std::cerr << "app.profile_bytes must be a number\n";
    return 1;
  }
  if (profile_bytes > 0) {
    app.Stream<Customers>("balances", {app.Register<Payment>(input)}, profile_bytes);
  } else if (format == "nested") {
    WireBalances<Basket>(app, input, output, piste::Raw());
  } else if (format == "events") {
    app.Stream<Announcer>("balances", {app.Register(piste::Events<Paid>(input))},
                          app.Register(piste::Events<Changed>(output)));
  } else if (formats.contains(format)) {
    WireBalances<Payment>(app, input, output, formats.at(format));
  } else {
    std::cerr << "app.format names no format\n";
    return 1;
  }
  return app.Main();
}
