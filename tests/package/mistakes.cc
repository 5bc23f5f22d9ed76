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
  piste::Topic<Balance> output_;
};

void Wire(piste::App& app) {
#ifdef INPUT_OF_THE_WRONG_TYPE
  const auto input = app.Register<Balance>("payments");
#else
  const auto input = app.Register<Payment>("payments");
#endif
  app.Stream<Balances>("balances", {input}, app.Register<Balance>("balances"));
}
