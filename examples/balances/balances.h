// State in a Table: the running total of each account, published after every payment.
#pragma once

#include <piste/piste.h>

#include <utility>

#include "payments.pb.h"

using piste::examples::Balance;
using piste::examples::Payment;

class Balances : public piste::StreamProcessor<Payment> {
 public:
  explicit Balances(piste::Topic<Balance> output) : output_(std::move(output)) {}

  absl::Status Process(const Payment& payment, piste::Context& context) override {
    Balance* total = totals_.Mutable(context.key());
    total->set_cents(total->cents() + payment.cents());
    total->set_count(total->count() + 1);
    return context.Publish(output_, context.key(), *total);
  }

 private:
  piste::Table<Balance> totals_{this, "totals"};
  piste::Topic<Balance> output_;
};
