#pragma once

#include <piste/piste.h>

#include <utility>

#include "messages.pb.h"

// Keeps the balance of each account, and publishes it after every payment.
class Balances : public piste::StreamProcessor<Payment> {
 public:
  explicit Balances(piste::Topic<Balance> output) : output_(std::move(output)) {}

  absl::Status Process(const Payment& payment, piste::Context& context) override {
    if (context.key().empty()) return absl::InvalidArgumentError("the payment names no account");
    Balance* balance = accounts_.Mutable(context.key());
    balance->set_cents(balance->cents() + payment.cents());
    balance->set_payments(balance->payments() + 1);
    return context.Publish(output_, context.key(), *balance);
  }

 private:
  piste::Table<Balance> accounts_{this, "accounts"};
  piste::Topic<Balance> output_;
};

// For both main and the tests.
inline void Wire(piste::App& app) {
  auto input = app.Register<Payment>(app.Setting("input", "payments"));
  auto output = app.Register<Balance>(app.Setting("output", "balances"));
  app.Stream<Balances>("balances", {input}, output);
}
