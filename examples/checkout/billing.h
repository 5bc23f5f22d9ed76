// Keeps each account's credit. It answers a charge with a reply, or fails it with an error event.
#pragma once

#include <piste/piste.h>

#include <cstdint>
#include <utility>

#include "events.h"

namespace checkout {

class Billing : public piste::StreamProcessor<Deposit, Charge> {
 public:
  explicit Billing(piste::EventTopic<Charged, ChargeFailed> receipts)
      : receipts_(std::move(receipts)) {}

  absl::Status Process(const Deposit& deposit, piste::Context& context) override {
    if (deposit.data.cents() <= 0) return absl::InvalidArgumentError("nothing to deposit");
    *credit_.Mutable(context.key()) += deposit.data.cents();
    return absl::OkStatus();
  }

  absl::Status Process(const Charge& charge, piste::Context& context) override {
    int64_t* credit = credit_.Mutable(context.key());
    if (charge.data.cents() <= 0) return absl::InvalidArgumentError("nothing to charge");
    if (charge.data.cents() > *credit) return absl::FailedPreconditionError("not enough credit");
    *credit -= charge.data.cents();
    return context.Reply(receipts_, Charged{charge.data});
  }

 private:
  absl::Status NeedAccount(const piste::EventMeta& /*meta*/, piste::Context& context) {
    return context.key().empty() ? absl::InvalidArgumentError("no account") : absl::OkStatus();
  }

  piste::Before need_account_{this, &Billing::NeedAccount};
  // A sender that is unsure whether its deposit arrived may send it again.
  piste::DropRepeats repeats_{this, "seen", piste::Ttl{absl::Hours(1)}};
  piste::Table<int64_t> credit_{this, "credit"};
  piste::EventTopic<Charged, ChargeFailed> receipts_;
};

inline void WireBilling(piste::App& app) {
  const auto receipts = app.Register(kReceipts);
  app.Stream<Billing>("billing", {app.Register(kBilling)}, receipts).ErrorsTo(receipts);
}

}  // namespace checkout
