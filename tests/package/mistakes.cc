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
