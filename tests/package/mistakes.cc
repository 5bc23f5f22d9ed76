// Compiles as it stands. Each macro puts in one mistake that the compiler must catch.
#include <piste/piste.h>

#include "payments.pb.h"

using piste::examples::Balance;
using piste::examples::Payment;

class Balances : public piste::StreamProcessor<Payment> {
 public:
  explicit Balances(piste::Topic<Balance> output) : output_(std::move(output)) {}

  absl::Status Process(const Payment& payment, piste::Context& context) override {
#ifdef PUBLISH_OF_THE_WRONG_TYPE
    return context.Publish(output_, payment.account(), payment);
#else
    return context.Publish(output_, payment.account(), *totals_.Mutable(payment.account()));
#endif
  }

#ifdef FLUSH_THAT_OVERRIDES_NOTHING
  absl::Status Flush() { return absl::OkStatus(); }
#endif

 private:
#ifdef TABLE_WITHOUT_A_NAME
  piste::Table<Balance> totals_;
#else
  piste::Table<Balance> totals_{this, "totals"};
#endif
#ifdef TIMERS_WITHOUT_AN_OVERLOAD
  piste::Timers<Payment> timers_{this, "timers"};
#endif
  piste::Topic<Balance> output_;
};

class Ledger : public piste::DatabaseProcessor<Payment> {
 public:
#ifdef DATABASE_RESTORE_WITHOUT_A_POSITION
  absl::Status Restore(piste::Partition&) { return absl::OkStatus(); }
#else
  absl::StatusOr<std::string> Restore(piste::Partition&) override { return ""; }
#endif
  absl::Status Process(const Payment&, piste::Context&) override { return absl::OkStatus(); }
#ifdef DATABASE_FLUSH_THAT_OVERRIDES_NOTHING
  absl::Status Flush() { return absl::OkStatus(); }
#else
  absl::Status Flush(const piste::Checkpoint&) override { return absl::OkStatus(); }
#endif
#ifdef DATABASE_WITH_A_TABLE
  piste::Table<Balance> totals{this, "totals"};
#endif
};

class Notifier : public piste::ConcurrentProcessor<Payment> {
 public:
#ifdef CONCURRENT_PROCESS_THAT_IS_NOT_CONST
  absl::Status Process(const Payment&, piste::Context&) override { return absl::OkStatus(); }
#else
  absl::Status Process(const Payment&, piste::Context&) const override { return absl::OkStatus(); }
#endif
};

using Paid = piste::Event<"paid", Payment>;
#ifdef EVENTS_OF_ONE_NAME
using Settled = piste::Event<"paid", Balance>;
#else
using Settled = piste::Event<"settled", Balance>;
#endif

class Settler : public piste::StreamProcessor<Paid> {
 public:
  explicit Settler(piste::EventTopic<Settled> output) : output_(std::move(output)) {}

  absl::Status Process(const Paid&, piste::Context& context) override {
#ifdef EVENT_THAT_IS_NOT_DECLARED
    return context.Reply(output_, Paid{});
#else
    return context.Reply(output_, Settled{});
#endif
  }

 private:
  absl::Status Check(const piste::EventMeta&, piste::Context&) { return absl::OkStatus(); }
#ifdef HOOK_FOR_ANOTHER_EVENT
  piste::Before check_{this, &Settler::Check, piste::Only<Settled>()};
#else
  piste::Before check_{this, &Settler::Check, piste::Only<Paid>()};
#endif
  piste::EventTopic<Settled> output_;
};

void WireSettler(piste::App& app) {
  const piste::Events<Paid, Settled> bus("bus");
  const auto settled = app.Register(bus.Only<Settled>());
#ifdef EVENTS_WITHOUT_AN_OVERLOAD
  app.Stream<Settler>("settler", {settled}, settled);
#else
  app.Stream<Settler>("settler", {app.Register(bus)}, settled);
#endif
}

void WireLedger(piste::App& app) {
#ifdef DATABASE_WITH_TWO_INPUTS
  app.Stream<Ledger>("ledger", {app.Register<Payment>("a"), app.Register<Payment>("b")});
#else
  app.Stream<Ledger>("ledger", {app.Register<Payment>("payments")});
#endif
}

void Wire(piste::App& app) {
#ifdef INPUT_OF_THE_WRONG_TYPE
  const auto input = app.Register<Balance>("payments");
#else
  const auto input = app.Register<Payment>("payments");
#endif
  app.Stream<Balances>("balances", {input}, app.Register<Balance>("balances"));
}
