// Views and a window: alerts on payments to blocked merchants, and on accounts that spend more in a
// minute than they may.
#pragma once

#include <piste/piste.h>

#include <string>
#include <utility>

#include "alerts.pb.h"
#include "payments.pb.h"

using piste::examples::Alert;
using piste::examples::Payment;

class Fraud : public piste::StreamProcessor<Payment, piste::Due<int64_t>> {
 public:
  explicit Fraud(piste::Topic<Alert> alerts) : alerts_(std::move(alerts)) {}

  absl::Status Process(const Payment& payment, piste::Context& context) override {
    spent_.Update(context, [&](int64_t& cents) { cents += payment.cents(); });
    const std::string* reason = blocked_.Find(payment.merchant());
    return reason != nullptr ? Raise(*reason, payment.cents(), context) : absl::OkStatus();
  }

  // One of an account's minutes is over.
  absl::Status Process(const piste::Due<int64_t>& spent, piste::Context& context) override {
    const int64_t* limit = limits_.Find(context.key());
    if (limit == nullptr || spent.value <= *limit) return absl::OkStatus();
    return Raise("over the limit", spent.value, context);
  }

 private:
  absl::Status Raise(const std::string& reason, int64_t cents, piste::Context& context) {
    Alert alert;
    alert.set_reason(reason);
    alert.set_cents(cents);
    return context.Publish(alerts_, context.key(), alert);
  }

  // Keyed by account, as the payments are, so each instance needs only its own partition.
  piste::View<int64_t> limits_{this, "limits"};
  // Keyed by merchant, and any account may pay any merchant.
  piste::View<std::string> blocked_{this, "blocked-merchants", piste::kGlobal};
  piste::Windows<int64_t> spent_{
      this, "spent", piste::Tumbling(absl::Minutes(1)), {.grace = absl::Seconds(5)}};
  piste::Topic<Alert> alerts_;
};
